package policy

import (
	"context"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/program"
)

// spellings all name the stub program demo.
var spellings = []string{
	`demo`, `'demo'`, `"demo"`, `\demo`, `d"e"'m'\o`, `$'\x64emo'`, `$"demo"`, "de\\\nmo", `{demo,x}`, `{,demo}`,
	`{d..d}emo`,
	`./bin/demo`, `bin/../bin/demo`, `"$PWD"/bin/demo`, `bin/de*`, `bin/[d]emo`, `$(echo demo)`, "`echo demo`",
	`${u:-demo}`, `$u demo`,
}

// prefixes run the simple command that follows them.
var prefixes = []string{
	`env`, `env -u X A=1`, `env --un X --`, `/usr/bin/env -C .`, `env -S 'nice -n1'`, `timeout 9`,
	`timeout -s KILL -k1 9`, `timeout --sig KILL 9`,
	`nice`, `nice -n 1`, `nice -1`, `nohup`, `setsid -w`, `stdbuf -o L`, `flock lock`, `xargs`, `xargs -n 1 -P1`,
}

// shellPrefixes work only at the start of a simple command.
var shellPrefixes = []string{``, `A=1`, `command`, `command --`, `exec`, `exec -a x`, `time`, `time -p`, `!`, `2>&1`,
	`builtin command`}

// frames run the script that stands at SCRIPT, or in quotes at QUOTED.
var frames = []string{
	"true\nSCRIPT", "true && { SCRIPT\n}", "false || ( SCRIPT\n)", "true | { SCRIPT\n}", "{ SCRIPT\n} & wait",
	"echo \"$( SCRIPT\n)\"", "x=$( SCRIPT\n)", "cat <( SCRIPT\n)", ": ${u:-$( SCRIPT\n)}", ": $(( $( SCRIPT\n) + 1 ))",
	"export x=$( SCRIPT\n)", "a=(1 $( SCRIPT\n))", "[[ -n $( SCRIPT\n) ]]", "cat <<< \"$( SCRIPT\n)\"",
	": > \"out$( SCRIPT\n)\"",
	"cat <<END#\n$( SCRIPT\n)\nEND#", "if SCRIPT\nthen :; fi", "if false; then :; else SCRIPT\nfi",
	"for i in 1; do SCRIPT\ndone",
	"for i in $( SCRIPT\n); do :; done", "while SCRIPT\ndo break; done", "case x in x) SCRIPT\n;; esac",
	"case x in $( SCRIPT\n)) ;; esac",
	"f#() { SCRIPT\n}; f#", "bash -c QUOTED", "bash -ec QUOTED x", "bash -o posix -c -- QUOTED",
	"env bash --norc -c QUOTED", "eval QUOTED",
	"(trap QUOTED EXIT)", "bash <<< QUOTED", "bash -s <<'END#'\nSCRIPT\nEND#", "printf %s QUOTED | bash",
	"source <(printf %s QUOTED)",
	"s=QUOTED; eval \"$s\"", "s=QUOTED; bash -c \"$s\"", "find . -maxdepth 0 -exec bash -c QUOTED \\;",
	"printf %s QUOTED | xargs -0 bash -c",
	"source /dev/stdin <<< QUOTED", "flock lock# bash -c QUOTED",
}

// oddities reach demo in ways that do not combine with the rest.
var oddities = []string{
	`find . -maxdepth 0 -exec demo {} +`, `find bin -name demo -exec {} \;`, `echo demo | xargs env`,
	`echo demo | xargs -I% env %`,
	`env -Sdemo`, `env -S 'd\c' || env -S '"demo"'`, `flock lock -c demo`, `awk 'BEGIN { system("demo") }'`,
	`echo | sed '1e demo'`,
	"shopt -s expand_aliases; alias d=demo\nd", `git -c alias.d='!demo' d`, `bash -c 'x="a[\$(demo)]"; : $((x))'`,
	`bash -c 'x=\$\(demo\); : ${x@P}'`, `bash -c 'false && demo() { :; }; demo'`,
	`bash -c 'timeout $1 true' _ '9 demo'`,
	`bash -c 'find . -maxdepth 0 $1' _ '-exec demo ;'`, `bash -c 'hash -p bin/demo ls; ls'`,
	`bash -c 'PS4=\$\(demo\); set -x; :'`,
}

func disguise(r *rand.Rand) string {
	pick := func(list []string) string { return list[r.IntN(len(list))] }
	script := pick(spellings)
	for range r.IntN(3) {
		script = pick(prefixes) + " " + script
	}
	if script = pick(shellPrefixes) + " " + script; r.IntN(8) == 0 {
		script = pick(oddities)
	}
	for level := range r.IntN(4) {
		frame := strings.ReplaceAll(pick(frames), "#", string(rune('0'+level)))
		script = strings.NewReplacer("SCRIPT", script, "QUOTED",
			"'"+strings.ReplaceAll(script, "'", `'\''`)+"'").Replace(frame)
	}
	return script
}

// However a denied program is spelled and wrapped, the script is not allowed.
// Bash runs a sample of the scripts, to show that they do reach the program.
func TestDeniedProgramIsNeverAllowed(t *testing.T) {
	root := t.TempDir()
	marker := filepath.Join(root, "marker")
	writeFile(t, root+"/bin/demo", "#!/bin/sh\n: > '"+marker+"'\n")
	policies := []*Policy{
		build(t, Config{Root: root, Profile: "none", Default: Allow, Deny: rules("demo")}),
		build(t, Config{Root: root, Allow: rules("*"), Deny: rules("demo")}),
	}
	const scripts, sample = 3000, 100
	r := rand.New(rand.NewPCG(1, 2))
	reached := 0
	for i := range scripts {
		script := disguise(r)
		for _, p := range policies {
			if p.Script(script, "").Verdict == Allow {
				t.Fatalf("the %s profile allowed:\n%s", p.profile.name, script)
			}
		}
		if i < sample {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			bash := exec.CommandContext(ctx, "bash", "-c", script)
			bash.Dir, bash.Env = root, []string{"PATH=" + root + "/bin:" + os.Getenv("PATH")}
			_ = bash.Run() // the marker tells, not the status
			if cancel(); os.Remove(marker) == nil {
				reached++
			}
		}
	}
	t.Logf("bash reached the program in %d of %d scripts", reached, sample)
	if runtime.GOOS == "linux" && reached < sample*9/10 {
		t.Error("too few of the scripts run the program")
	}
}

// Any input gets a whole decision, and no panic.
func FuzzScript(f *testing.F) {
	var policies []*Policy
	eachCase(f, func(p *Policy, _, script string) {
		if !slices.Contains(policies, p) {
			policies = append(policies, p)
		}
		f.Add(script)
	})
	f.Fuzz(func(t *testing.T, script string) {
		for _, p := range policies {
			for _, d := range []Decision{p.Script(script, ""), p.Command(Command{Args: strings.Split(script, " ")})} {
				if (d.Verdict == Allow) != (d.Reason == "") || d.Verdict != Allow && d.Suggestion == "" {
					t.Errorf("%q: %+v", script, d)
				}
			}
		}
	})
}

// What Script allows passes the second judgement too, if it expands harmlessly.
func TestAllowedScriptsPassAgain(t *testing.T) {
	harmless := &expand.Config{
		Env:       expand.ListEnviron("x=status", "t=5", "f=f", "d=sub", "URL=http://localhost:8000"),
		CmdSubst:  func(w io.Writer, _ *syntax.CmdSubst) error { _, err := io.WriteString(w, "status"); return err },
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "/dev/fd/63", nil },
	}
	eachCase(t, func(p *Policy, want, src string) {
		s, err := parse(src)
		if err != nil || want != "allow" && want != "read" {
			return
		}
		for node := range syntax.Preorder(s.file) {
			call, ok := node.(*syntax.CallExpr)
			if !ok {
				continue
			}
			args, err := expand.Fields(harmless, call.Args...)
			if err != nil {
				t.Fatal(src, err)
			}
			if len(args) == 0 || slices.Contains(s.functions, args[0]) ||
				program.Lookup(args[0]).IsBuiltin() {
				continue
			}
			c := Command{Args: args}
			if strings.Contains(src, "export -f") {
				c.Path, c.Env = "/bin/"+args[0], []string{"BASH_FUNC_" + s.functions[0] + "%%=() { :; }"}
			}
			if d := p.Command(c); d.Verdict != Allow {
				t.Errorf("%s: %q: %s", src, args, d.Detail)
			}
		}
	})
}
