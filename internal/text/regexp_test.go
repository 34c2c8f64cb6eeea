package text

import "testing"

func TestAWrongPatternPanicsAtOnceInATest(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("LazyRegexp accepted a wrong pattern")
		}
	}()
	LazyRegexp("(")
}

func TestAPatternIsCompiledOnce(t *testing.T) {
	re := LazyRegexp("^a+$")
	if first := re(); first != re() || !first.MatchString("aa") {
		t.Errorf("got %p, then %p", first, re())
	}
}
