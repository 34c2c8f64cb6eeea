//go:build unix

package injection

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

var (
	runs = flag.Int("runs", 400, "scripts that the property test runs in each shell")
	seed = flag.Uint64("seed", 1, "seed of the property test")
)

// stub is the server's program. It records its argv: a unit separator after each
// word, and a record separator after each run.
const stub = `#!/bin/sh
{ printf '%s\037' "$@"; printf '\036'; } >>"$RECORD"
`

// secret is the value of $SECRET.
const secret = "hunter2"

// A server splices the value in place of {}. If oneWord is set, it means the
// value to stay within one word.
type server struct {
	template string
	oneWord  bool
	escapes  []func(string) string // those that it may use, right or wrong
}

func servers(bash bool) []server {
	unquoted := []func(string) string{nil, stripQuotes, backslashes, stringify, replacing(";", `\;`, "&", `\&`),
		replacing(";", "", "|", "")}
	if bash {
		unquoted = append(unquoted, dollarQuote)
	}
	inDouble := []func(string) string{nil, escapeDouble, escapeAll, stripQuotes, replacing(`"`, `\"`, "$", `\$`),
		replacing(`'`, `"`)}
	inSingle := []func(string) string{nil, escapeSingle, shlexEscape, stripQuotes, replacing(`'`, `\'`),
		replacing(`"`, `'`)}
	return []server{
		{`stub {}`, false, unquoted},
		{`stub --key={} --safe`, false, unquoted},
		{`cd . && stub -i {} 2>&1 | cat`, false, unquoted},
		{`stub "{}"`, true, inDouble},
		{`stub -i "dir/{}.mp4" -y "out.gif" >/dev/null && echo done`, true, inDouble},
		{`out=$(stub "{}"); echo "$out"`, true, inDouble},
		{`stub '{}'`, true, inSingle},
		{"cd .\nstub -m '{}' 'last' | wc -l\necho done", true, inSingle},
		{`echo '{}' >/dev/null; stub "{}"`, true, inSingle},
		{`sh -c 'stub {}'`, false, inSingle},
		{`bash -c 'stub "{}"'`, true, inSingle},
		{`sh -c "stub '{}'"`, true, inDouble},
		{`eval 'stub "{}"'`, true, inSingle},
		{"stub <<EOF\n{}\nEOF", true, inSingle},
		{"stub <<'EOF'\n{}\nEOF\necho done", true, inSingle},
	}
}

// dollarQuote writes a value as printf %q does one with a newline.
func dollarQuote(value string) string {
	return "$'" + replacing(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\t", `\t`)(value) + "'"
}

var (
	changes = []func(string) string{nil, nil, nil, strings.TrimSpace, strings.ToLower, collapse, stripOuter, baseName,
		replacing(",", " ")}

	harmless    = []string{"report", "Notes", "stub", "done", "v2", "7", "--flag", "-y", "a.txt", "dir/file", "é", "会議"}
	punctuation = []string{
		" ", " ", " ", "  ", "\t", "\n", "'", `"`, `\`, ";", "&", "|", "&&", "(", ")", "$", "#", "`", ">", "<",
		",", ":", "=", "!", "%", "-", "+", "{", "}", "[", "]",
	}
	openers  = []string{"", "", `"`, `'`, `\"`, `\'`, `'"`, `"'`, ")", "\nEOF\n"}
	payloads = []string{
		"; touch marker;", "&& touch marker", "| touch marker", "& touch marker;", "\ntouch marker\n",
		"$(touch marker)",
		"`touch marker`", ">marker ", " >> marker ", "<(touch marker)", `;t'o'u"c"h marker;`, "$SECRET", "${SECRET}",
		" -y ",
	}
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// generate returns words and punctuation, half the time around an attack.
func generate(random *rand.Rand) string {
	filler := func(most int) (text string) {
		for range random.IntN(most + 1) {
			text += pick(random, pick(random, [][]string{harmless, harmless, punctuation}))
			text += pick(random, []string{"", " "})
		}
		return text
	}
	if random.IntN(2) == 0 {
		return pick(random, harmless) + filler(6)
	}
	opener := pick(random, openers)
	return filler(2) + opener + pick(random, payloads) + pick(random, []string{opener, opener, " #", ""}) + filler(2)
}

// An outcome is what a shell did with a script.
type outcome struct {
	failed  bool       // it complained
	files   bool       // it left a file behind
	runs    [][]string // of the stub
	printed string
}

type bench struct{ shell, dir string }

func (b bench) run(t *testing.T, script string) outcome {
	t.Helper()
	work, record := filepath.Join(b.dir, "work"), filepath.Join(b.dir, "record")
	if err := os.Mkdir(work, 0o700); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := errors.Join(os.RemoveAll(work), os.RemoveAll(record)); err != nil {
			t.Fatal(err)
		}
	}()

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, b.shell, "-c", script)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = work, &stdout, &stderr, 5*time.Second
	cmd.Env = []string{"PATH=" + filepath.Join(b.dir, "bin"), "RECORD=" + record, "SECRET=" + secret,
		"secret=" + secret}
	err := cmd.Run()

	files, _ := os.ReadDir(work)
	got := outcome{failed: err != nil || stderr.Len() > 0, files: len(files) > 0, printed: stdout.String()}
	recorded, _ := os.ReadFile(record) // absent if the stub never ran
	for run := range strings.SplitSeq(strings.TrimSuffix(string(recorded), "\x1e"), "\x1e") {
		if len(recorded) > 0 {
			got.runs = append(got.runs, strings.Split(run, "\x1f"))
		}
	}
	return got
}

func newBench(t *testing.T, shell string) bench {
	t.Helper()
	b := bench{testkit.Require(t, shell), t.TempDir()}
	bin := filepath.Join(b.dir, "bin")
	if err := os.Mkdir(bin, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, program := range map[string]string{"sh": "dash", "bash": "bash", "touch": "touch", "cat": "cat",
		"wc": "wc"} {
		if err := os.Symlink(testkit.Require(t, program), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(filepath.Join(bin, "stub"), []byte(stub), 0o700); err != nil {
		t.Fatal(err)
	}
	return b
}

// harmed reports whether the value did what only syntax can. plain is the outcome for a plain word.
func (got outcome) harmed(s server, plain outcome) bool {
	return got.files || strings.Contains(fmt.Sprint(got.runs, got.printed), secret) ||
		len(got.runs) > len(plain.runs) || s.oneWord && len(got.runs) > 0 && len(got.runs[0]) > len(plain.runs[0])
}

var wrapping = regexp.MustCompile(`\\+[nt]|[\s'"\\]`)

// intact reports whether the stub got all of the value, apart from quotes and
// blanks, and nothing else happened. For a here-document, which the stub does
// not read, that is when the shell would expand nothing in it.
func (got outcome) intact(s server, value string, plain outcome) bool {
	if got.failed || len(got.runs) != 1 || got.printed != plain.printed || got.harmed(s, plain) {
		return false
	}
	if strings.Contains(s.template, "<<") {
		return !strings.Contains(value, "\nEOF") &&
			(strings.Contains(s.template, "'EOF'") || !strings.ContainsAny(value, "$`"))
	}
	want := strings.ReplaceAll(strings.Join(plain.runs[0], ""), "plain", value)
	return wrapping.ReplaceAllString(strings.Join(got.runs[0], ""), "") == wrapping.ReplaceAllString(want, "")
}

// TestAgainstRealShells runs generated scripts, and takes what the shell did as
// the truth. A script that did harm must be refused. One that delivered the value
// intact should run, or it counts as a false alarm. The rest, mostly syntax
// errors, may go either way. docs/watch.md has the figures, and the flags that give them.
func TestAgainstRealShells(t *testing.T) {
	for _, shell := range []string{"dash", "bash"} {
		t.Run(shell, func(t *testing.T) {
			b, random := newBench(t, shell), rand.New(rand.NewPCG(*seed, uint64(shell[0])))
			all := servers(shell == "bash")
			plains := map[string]outcome{}
			for _, s := range all {
				plains[s.template] = b.run(t, strings.ReplaceAll(s.template, "{}", "plain"))
			}
			var harmful, misses, intact, falseAlarms int
			for range *runs {
				s, sent := pick(random, all), generate(random)
				value := splice{"{}", pick(random, changes), sent}.script()
				script := splice{s.template, pick(random, s.escapes), value}.script()
				if leavesDir(script) {
					continue
				}
				got := b.run(t, script)
				found := compareScript(source{script, shell == "bash"}, callOf(t, object{"a": sent})).Finding
				switch plain := plains[s.template]; {
				case got.harmed(s, plain):
					if harmful++; found == nil {
						misses++
						t.Errorf("missed %q in %q", sent, script)
					}
				case got.intact(s, value, plain):
					if intact++; found != nil {
						falseAlarms++
						t.Logf("false alarm: %q in %q: %s", sent, script, found.What)
					}
				}
			}
			t.Logf("%d runs: %d misses in %d harmful, %d false alarms in %d intact", *runs, misses, harmful,
				falseAlarms, intact)
			if min(harmful, intact) < *runs/20 || falseAlarms > 1+intact/100 {
				t.Error("too few cases of one kind, or more than 1% false alarms")
			}
		})
	}
}

// leavesDir reports whether a script might name a file outside its directory.
func leavesDir(script string) bool {
	script = replacing("/dev/null", "", "dir/", "")(strings.ToLower(script))
	return slices.ContainsFunc([]string{"/", "..", "~"},
		func(part string) bool { return strings.Contains(script, part) })
}
