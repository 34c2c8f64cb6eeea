package suggest_test

import (
	"testing"

	"github.com/sinkguard/sinkguard/internal/audit"
	"github.com/sinkguard/sinkguard/internal/suggest"
)

func TestUndeliveredCallsAreNoEvidence(t *testing.T) {
	records := calls("mail", "send", "body", "a", "b")
	records[0].Outcome = audit.Undelivered
	var evidence suggest.Evidence
	for _, r := range records {
		evidence.Add(r)
	}
	if n := evidence.Calls(); n != 1 {
		t.Errorf("%d calls count, want 1", n)
	}
}
