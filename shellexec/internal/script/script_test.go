package script

import (
	"strings"
	"testing"
)

func TestASequenceRunsOneCommandAtATime(t *testing.T) {
	for source, want := range map[string]string{
		"mkdir x && tar xf 'a b.tar' -C x; rm x/*.o > log || true": "mkdir tar rm true",
		"tar xf a.tar & mv b c":        "",
		"tar xf a.tar | mv b c":        "",
		"tar xf <(mv b c)":             "",
		`tar xf a.tar > "$(mv b c &)"`: "",
		"echo $((n)); tar xf a.tar":    "",
		"coproc mv b c; tar xf a.tar":  "",
		"LD_PRELOAD=./x tar xf a.tar":  "",
	} {
		if got := strings.Join(NewPlan(source, nil).Sequence, " "); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}
