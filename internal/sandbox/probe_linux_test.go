package sandbox

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

func TestASavedProbeHoldsOnlyUnderItsConditions(t *testing.T) {
	dir, want := t.TempDir(), Probe()
	save := func(conditions string, support Support) {
		data, _ := json.Marshal(savedProbe{conditions, support})
		if err := os.WriteFile(filepath.Join(dir, probeFile), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	marked := Support{Tier: Landlock, ABI: 1, Why: "saved"}
	if save(conditions(), marked); CachedProbe(dir) != marked {
		t.Error("the saved result was not used")
	}
	if ForgetProbe(dir); CachedProbe(dir) != want {
		t.Error("a forgotten result was used")
	}
	if save("another boot", marked); CachedProbe(dir) != want {
		t.Error("a result of another boot was used")
	}
	if save(conditions(), Support{Tier: None, Why: "saved"}); CachedProbe(dir) != want {
		t.Error("a result that confines nothing was used")
	}
}
