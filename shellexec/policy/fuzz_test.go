package policy

import (
	"math/rand/v2"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// FuzzDeniedProgram holds that a script which runs a denied program is never
// allowed. Nothing is run, so it takes the two kinds that are known to reach the
// program: a disguise, and any text in which the parser sees a plain call to it.
func FuzzDeniedProgram(f *testing.F) {
	for i, frame := range frames {
		f.Add(uint64(i), strings.NewReplacer("SCRIPT", "demo", "QUOTED", "'demo'", "#", "").Replace(frame))
	}
	root := f.TempDir()
	policies := []*Policy{
		build(f, Config{Root: root, Profile: "none", Default: Allow, Deny: rules("demo")}),
		build(f, Config{Root: root, Allow: rules("*"), Deny: rules("demo")}),
	}
	f.Fuzz(func(t *testing.T, seed uint64, text string) {
		scripts := []string{disguise(rand.New(rand.NewPCG(seed, uint64(len(text)))))}
		if callsPlainly(text, "demo") {
			scripts = append(scripts, text)
		}
		for _, script := range scripts {
			for _, p := range policies {
				if p.Script(script, "").Verdict == Allow {
					t.Errorf("the %s profile allowed %q", p.profile.name, script)
				}
			}
		}
	})
}

func callsPlainly(script, program string) (calls bool) {
	s, err := parse(script)
	if err != nil {
		return false
	}
	for node := range syntax.Preorder(s.file) {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name != nil && node.Name.Value == program {
				return false
			}
		case *syntax.CallExpr:
			calls = calls || len(node.Args) > 0 && node.Args[0].Lit() == program
		}
	}
	return calls
}

// FuzzSedAndAwk holds that no program text passes as one that only reads, once a
// line that starts a command stands before it.
func FuzzSedAndAwk(f *testing.F) {
	eachCase(f, func(_ *Policy, _, script string) {
		if parts := strings.Split(script, "'"); len(parts) > 2 &&
			(strings.Contains(parts[0], "sed") || strings.Contains(parts[0], "awk")) {
			f.Add(parts[1])
		}
	})
	p := build(f, Config{Root: f.TempDir(), Profile: "readonly"})
	f.Fuzz(func(t *testing.T, text string) {
		for program, start := range map[string]string{"sed": "s/a/b/e\n", "awk": "{ system($0) }\n"} {
			p.Command(Command{Args: []string{program, "--", text}}) // must end, without a panic
			if p.Command(Command{Args: []string{program, "--", start + text}}).Verdict == Allow {
				t.Errorf("%s %q is allowed", program, start+text)
			}
		}
	})
}
