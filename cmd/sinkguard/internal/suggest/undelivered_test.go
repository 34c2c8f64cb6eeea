package suggest_test

import (
	"testing"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/suggest"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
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
