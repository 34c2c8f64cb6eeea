package quoting

import (
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

var (
	count = flag.Int("values", 600, "random values for each context")
	seed  = flag.Uint64("seed", 1, "seed of the random values")
)

// prelude defines show, which prints its arguments, and two ways to run a line.
// Errors are kept, so any other command that runs spoils the output.
const prelude = `show() { printf '%s␞' "$@"; }
zq() { echo ran; }
here() { eval "$1" 2>&1; printf '\0'; }
apart() { printf '%s\0' "$(eval "$1" 2>&1)"; }
`

// splice returns the command lines in which a server would put the value, and
// what each prints if the value arrives unchanged.
func splice(c Context, v string) (lines []string, want string) {
	escaped := `"` + strings.ReplaceAll(v, `"`, `\"`) + `"`
	text, words := v, []string{v}
	switch c {
	case Unquoted:
	case Words:
		words = strings.FieldsFunc(v, func(r rune) bool { return r == ' ' || r == '\t' })
	case UnquotedOrEmpty:
		if v == "" {
			words = nil
		}
	case Double:
		text = `"` + v + `"`
	case Single:
		text = `'` + v + `'`
	case DoubleEscaped:
		text = escaped
	case FlagValue:
		if strings.Contains(v, " ") {
			text = escaped
		}
		text, words = "--key="+text, []string{"--key=" + v}
	case Nested:
		return []string{`eval 'show "` + v + `" end'`, `eval "show '` + v + `' end"`}, v + "␞end␞"
	}
	return []string{"show " + text + " end"}, strings.Join(append(words, "end"), "␞") + "␞"
}

// intact returns the values that the shell delivers unchanged. With how set to
// "apart", each has a subshell of its own and may break the syntax.
func intact(t *testing.T, c Context, values []string, how string, shell ...string) []string {
	t.Helper()
	var script strings.Builder
	script.WriteString(prelude)
	for _, v := range values {
		lines, _ := splice(c, v)
		for _, line := range lines {
			script.WriteString(how + " '" + strings.ReplaceAll(line, `'`, `'\''`) + "'\n")
		}
	}

	// The folder has files for a glob to match.
	dir := testkit.TempDir(t)
	files := map[string]string{"script": script.String(), "a": "", "1": "", "zq": "", "]": "", "[": "", "!": "",
		"^": "", "aa": "", "a]": ""}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o444); err != nil {
			t.Fatal(err)
		}
	}
	testkit.Give(t, dir) // the umask may have left them to their owner
	cmd := exec.CommandContext(t.Context(), testkit.Require(t, shell[0]), append(shell[1:], "script")...)
	cmd.Dir = dir
	testkit.NonRoot(t, cmd)
	cmd.Env = []string{"PATH=" + dir, "HOME=" + dir, "LC_ALL=C.UTF-8", "a=set"}
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v after %q", shell[0], err, out[max(0, len(out)-200):])
	}

	var kept []string
	got := strings.Split(string(out), "\x00")
	for _, v := range values {
		lines, want := splice(c, v)
		if !slices.ContainsFunc(got[:len(lines)], func(s string) bool { return s != want }) {
			kept = append(kept, v)
		}
		got = got[len(lines):]
	}
	return kept
}

// intactEverywhere narrows values to those that every shell delivers. With
// nullglob, bash stands in for a folder in which a glob has a match.
func intactEverywhere(t *testing.T, c Context, values []string) []string {
	t.Helper()
	return intact(t, c, intact(t, c, values, "apart", "dash"), "apart", "bash", "-O", "nullglob")
}

// generate returns each ASCII punctuation and control character but NUL in each
// position, then random mixes of those with harmless words.
func generate() []string {
	var marks []string
	values := []string{""}
	for b := range byte(128) {
		if m := string(rune(b)); b > 0 && !isLetter(b) && (b < '0' || b > '9') {
			marks = append(marks, m)
			values = append(values, m, m+"a", "a"+m, "a"+m+"a", "$"+m, `\`+m, "$"+m+"(", "$"+m+"{", "$"+m+"[",
				`\`+m+"\x7f")
		}
	}
	pools := [][]string{
		marks,
		{"a", "zq", "1", "é", "語", " "},
		strings.Fields(`{ } { } , .. a 1 -`),
		strings.Fields(`[ ] [ ] ! ^ / a`),
		strings.Fields(`a= a = : ~ + /`),
		strings.Fields("$ \\ \x01 \x7f ( ) { [ a"),
	}
	r := rand.New(rand.NewPCG(*seed, 0))
	for range *count {
		var v strings.Builder
		theme := pools[r.IntN(len(pools))]
		for range 1 + r.IntN(7) {
			pool := [][]string{theme, theme, theme, theme, pools[0], pools[1]}[r.IntN(6)]
			v.WriteString(pool[r.IntN(len(pool))])
		}
		values = append(values, v.String())
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func passes(c Context, v string) bool { return c.Check([]byte(v)).Effect == Intact }

func keep(values []string, f func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return !f(v) })
}

// mayLeaveFolder is true of a value that could name a program or a file outside
// the test's folder. Once refused, such a value is not tried.
func mayLeaveFolder(v string) bool {
	return strings.Contains(v, "/") && strings.ContainsAny(v, ";&|<>(`\n")
}

func TestAgainstShells(t *testing.T) {
	values := generate()
	for _, c := range Contexts() {
		t.Run(string(c), func(t *testing.T) {
			t.Parallel()
			passed := keep(values, func(v string) bool { return passes(c, v) })
			for _, shell := range []string{"dash", "bash"} {
				if arrived := intact(t, c, passed, "here", shell); len(arrived) < len(passed) {
					t.Errorf("%s changes values that pass: %q", shell,
						keep(passed, func(v string) bool { return !slices.Contains(arrived, v) }))
				}
			}

			refused := keep(values, func(v string) bool { return !passes(c, v) && !mayLeaveFolder(v) })
			needless := intactEverywhere(t, c, refused)
			for _, v := range needless {
				// ~name expands where there is such a user, and {},a} after any prefix.
				// What bash makes of its markers depends on the rest of the line.
				effect := c.Check([]byte(v)).Effect
				if effect != Home && (effect != Braces || !strings.Contains(v, "{}")) &&
					!strings.ContainsAny(v, markers) {
					t.Errorf("%q is refused, but arrives intact", v)
				}
			}
			t.Logf("%d values, %d pass; %d of %d refusals that were tried arrive intact here", len(values), len(passed),
				len(needless), len(refused))
		})
	}
}

func TestEverydayText(t *testing.T) {
	fixedList := func(v string) bool { return !regexp.MustCompile("[;&|`\n\r]|[$<>]\\(").MatchString(v) }
	for _, c := range []Context{Double, Single, DoubleEscaped, Unquoted, Words} {
		t.Run(string(c), func(t *testing.T) {
			t.Parallel()
			arrive := intactEverywhere(t, c, everyday)
			var refused, missed int
			for _, v := range everyday {
				arrives := slices.Contains(arrive, v)
				if passes(c, v) != arrives {
					t.Errorf("%q: passes is %v, arrives intact is %v", v, !arrives, arrives)
				}
				switch {
				case arrives && !fixedList(v):
					refused++
				case !arrives && fixedList(v):
					missed++
				}
			}
			t.Logf("%d of %d arrive intact; the fixed list refuses %d of those, and passes %d that change", len(arrive),
				len(everyday), refused, missed)
		})
	}
}
