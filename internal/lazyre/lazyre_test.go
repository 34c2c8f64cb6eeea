package lazyre

import "testing"

func TestAWrongPatternPanicsAtOnceInATest(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("New accepted a wrong pattern")
		}
	}()
	New("(")
}

func TestAPatternIsCompiledOnce(t *testing.T) {
	re := New("^a+$")
	if first := re(); first != re() || !first.MatchString("aa") {
		t.Errorf("got %p, then %p", first, re())
	}
}
