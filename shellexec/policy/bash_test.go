//go:build unix

package policy

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// With no listener the first judgement is the only one, so it must read a script as bash does.
func TestBashRunsNothingThatWasMissed(t *testing.T) {
	root, bin := t.TempDir(), t.TempDir()
	marker := filepath.Join(root, "marker")
	writeFile(t, bin+"/mark", "#!/bin/sh\n: > '"+marker+"'\n")
	p := build(t, Config{Root: root, NoListener: true, Default: Allow, Deny: rules("mark")})
	runs := func(script string) bool {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		cmd := exec.CommandContext(ctx, "bash", "-c", script)
		cmd.Dir, cmd.Env = root, []string{"PATH=" + bin}
		_, _ = cmd.CombinedOutput() // the marker tells; the pipe waits for background commands
		return os.Remove(marker) == nil
	}
	for _, script := range misreadScripts {
		if !runs(script) {
			t.Errorf("%q does not run the program", script)
		}
		if p.Script(script, "").Verdict == Allow {
			t.Errorf("%q is allowed", script)
		}
	}
	pieces := []string{
		" ", " ", ";mark", "\nmark", "\nmark\n", "$(mark)", "`mark`", "echo ", "a", ";", "\n", "case a in a)",
		";; esac", "$'\\''", "@(", "[[ a =~ ", " ]]",
		"\r", "'", "'", `"`, `"`,
		`\`, `\`, "\\\n", "#", " #", "$", "$'", "$(", "$(echo)", "`", "`", "(", ")", "${x:-", "${x#", "${x/", `"${x:-`,
		`}"`,
		"}", "{", "<<E\n", "<<'E'\n", "<<-E\n", "\nE\n", "\nE", "E", "\t", "x=", "$x", "$((", "))", "$[", "[", "]",
		`""`,
	}
	random := rand.New(rand.NewPCG(7, 2))
	for allowed := 0; allowed < bashLines; {
		script := "echo "
		for range 2 + random.IntN(7) {
			script += pieces[random.IntN(len(pieces))]
		}
		if strings.Contains(script, "mark") && p.Script(script, "").Verdict == Allow {
			if allowed++; runs(script) {
				t.Errorf("%q is allowed, and runs the program", script)
			}
		}
	}
}

const bashLines = 200

var misreadScripts = []string{
	"echo a\r#; mark", "echo a \\\r\nmark", "echo a # b \\\nmark", "echo ''#; mark", "echo $(echo)#; mark",
	"echo <<E\nE\\\n\nmark\nE", `echo "${x:-'$(mark)'}"`, "echo $(( '$(mark)' ))", "x='a[$(mark)]'; echo $((x))",
	"x='a[ $(mark)]'; echo $((x))", "echo <<E\n${x:-'$(mark)'}\nE", "a['$(mark)']=1", "echo ${a['$(mark)']}",
	"jobs -x mark", "echo <<E\na\\\nE\necho '$(mark)'\nE", "echo `echo \\`mark\\``",
	"echo \"`echo \\\"'\\\"; mark; \\\"'\\\"`\"",
}

func TestWithNoListenerWhatIsUnknownAsks(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/sub/x", "")
	for mode, scripts := range map[Mode][]string{
		Sandboxed: {`git "$x"`, `export "$x"; ls`, `x='a[$(ls)]'; echo $((x))`},
		Landlock:  {`echo > "$f"`, `rm "$f"`},
		Unconfined: {
			`f=../notes; rm "$f"`, `cat "$f"`, `cd "$d"; rm x`, "source x.sh",
			"cd sub; for i in 1 2; do cd ..; done; :",
		},
	} {
		blind := build(t, Config{Root: root, Mode: mode, NoListener: true})
		listening := build(t, Config{Root: root, Mode: mode})
		if mode == Landlock { // with a listener, that tier protects files itself
			listening = build(t, Config{Root: root})
		}
		for _, script := range scripts {
			expect(t, script, blind.Script(script, ""), "ask")
			if d := listening.Script(script, ""); d.Verdict != Allow {
				t.Errorf("%s, with a listener: %s", script, d.Detail)
			}
		}
	}
	p := build(t, Config{Root: root, NoListener: true})
	expect(t, "confined", p.Script(`for f in *; do rm "$f"; echo > "$f.new"; done`, ""), "allow")
}

func TestWithNoListenerAFileThatCannotBeJudgedAsks(t *testing.T) {
	for script, c := range map[string]Config{
		". ./$1":                  {Writes: Deny},
		`. "./$name.sh"`:          {Deny: []Rule{{Pattern: "demo"}}},
		"BASH_ENV=x bash -c true": {Deny: []Rule{{Pattern: "demo"}}, Default: Allow},
	} {
		c.Root = t.TempDir()
		if d := build(t, c).Script(script, ""); d.Verdict != Allow {
			t.Errorf("%s, with a listener: %s", script, d.Detail)
		}
		c.NoListener = true
		expect(t, script, build(t, c).Script(script, ""), "ask")
	}
}

func TestWithNoListenerMatchesAndMovedLinksAreChecked(t *testing.T) {
	home := t.TempDir()
	root := home + "/project"
	for _, name := range []string{"/notes", "/project/sub/a.txt", "/project/sub/key.pem", "/project/.mcp.json"} {
		writeFile(t, home+name, "")
	}
	if err := errors.Join(os.Symlink("..", root+"/up"), os.Symlink("../notes", root+"/link")); err != nil {
		t.Fatal(err)
	}
	p := build(t, Config{Root: root, Hide: []string{"*.pem"}, Mode: Unconfined, NoListener: true})
	for script, want := range map[string]string{
		"rm */notes":                   "OUTSIDE_WORKSPACE",
		"sed -i s/a/b/ l*":             "OUTSIDE_WORKSPACE",
		"echo > [l]ink":                "OUTSIDE_WORKSPACE",
		"cd sub; cat ../l?nk":          "OUTSIDE_WORKSPACE",
		"cat sub/*":                    "PROTECTED_PATH",
		"rm .mcp.*":                    "PROTECTED_PATH",
		"mv up z; rm z/notes":          "ask",
		"mv link sub; echo > sub/link": "ask",
		"mv up y; mv y z; rm z/notes":  "ask",
		"mv up z; rm z":                "allow",
		"cp -r sub d; rm d/a.txt; cp sub/a.txt b; echo >> b": "allow",
		"rm l* sub/*.txt":     "allow",
		"cat none/* s*/*.txt": "read",
		"echo *; cat 'l*'":    "read",
	} {
		expect(t, script, p.Script(script, ""), want)
	}
}

func TestHomeAndTempAreKnownUnlessChanged(t *testing.T) {
	t.Setenv("HOME", "/home/user")
	p := build(t, Config{Root: "/project", Write: []string{"/scratch"}, Mode: Unconfined, NoListener: true})
	for script, want := range map[string]string{
		`echo x > $TMPDIR/f; cat "${TMPDIR}/f"`:             "allow",
		`cat "$HOME/x"`:                                     "OUTSIDE_WORKSPACE",
		`cat $TMPDIR/../x`:                                  "OUTSIDE_WORKSPACE",
		`rm ${TMPDIR%h}/x`:                                  "ask",
		`for i in 1 2; do rm $TMPDIR/x; TMPDIR=/home; done`: "ask",
		`unset TMPDIR; rm $TMPDIR/x`:                        "ask",
		`f() { local TMPDIR; rm $TMPDIR/x; }`:               "ask",
		`IFS=c; rm $TMPDIR/x`:                               "ask",
		`env -i sh -c 'rm $TMPDIR/x'`:                       "ask",
	} {
		expect(t, script, p.ScriptIn(script, Shell{Temp: "/scratch"}), want)
	}
	expect(t, "kept", p.ScriptIn("rm $TMPDIR/x", Shell{Temp: "/scratch", Env: []string{"TMPDIR=/home"}}), "ask")
	expect(t, "own home", build(t, Config{Root: "/project"}).Script("HOME=$PWD; cat < ~/a", ""), "allow")
}

func TestKeptState(t *testing.T) {
	sh := Shell{Path: "/usr/bin:/bin", Functions: map[string]string{
		"ls": "ls () { rm x; }", "outer": "outer () { inner; outer; }", "inner": "inner () { kill -9 1; }",
		"ship": "ship () { git push; }", "deactivate": `deactivate () { PATH="$OLD"; unset -f deactivate; }`,
		"nvm": `nvm () { eval "$1"; curl x; }`, "sudo": "sudo () { :; }",
	}}
	for script, want := range map[string][2]string{ // with a listener, and without
		"ls":         {"allow", "allow"},
		"command ls": {"read", "read"},
		"sh -c ls":   {"read", "read"},
		"outer":      {"DISALLOWED_CMD", "DISALLOWED_CMD"},
		"ship":       {"allow", "ask"},
		"deactivate": {"allow", "allow"},
		"nvm use":    {"allow", "ask"},
		"sudo x":     {"allow", "DISALLOWED_CMD"},
	} {
		for i, blind := range []bool{false, true} {
			p := build(t, Config{Root: "/project", Deny: rules("kill -9"), NoListener: blind})
			expect(t, script, p.ScriptIn(script, sh), want[i])
		}
	}
	p := build(t, Config{Root: "/project", NoListener: true})
	if d := p.ScriptIn("ls; git push", sh); !slices.Equal(d.Functions, []string{"ls"}) {
		t.Errorf("the functions are %q", d.Functions)
	}
	handler := Shell{Functions: map[string]string{"command_not_found_handle": "command_not_found_handle () { sudo " +
		"x; }"}}
	expect(t, "handler", p.ScriptIn("make", handler), "DISALLOWED_CMD")
	preload := Shell{Env: []string{"LD_PRELOAD=x.so"}}
	expect(t, "preload", p.ScriptIn("ls", preload), "ask")
	expect(t, "unset", p.ScriptIn("unset LD_PRELOAD", preload), "read")
	unexported := Shell{Vars: []string{"PROMPT_COMMAND=x"}}
	expect(t, "unexported", build(t, Config{Root: "/project"}).ScriptIn("ls", unexported), "read")
	expect(t, "subscript", p.ScriptIn("echo $((x))", Shell{Env: []string{"x=a[$(sudo x)]"}}), "ask")
}

func TestMissingProgramsAskNobody(t *testing.T) {
	bin := t.TempDir()
	writeFile(t, bin+"/frob", "")
	t.Setenv("PATH", bin)
	for script, want := range map[string][2]string{ // with a listener, and without
		"apply_patch <<'E'\nx\nE":        {"read", "read"},
		"cd /usr && timeout 5 wget x":    {"read", "read"},
		"bash -c apply_patch":            {"read", "read"},
		"/nowhere/tool":                  {"read", "read"},
		"mkdir d; apply_patch":           {"allow", "allow"},
		"terraform plan | tee o; make":   {"allow", "allow"},
		"bash -lc 'terraform plan'":      {"ask", "ask"},
		". venv/activate; pip install x": {"ask", "ask"},
		"frob":                           {"ask", "ask"},
		"enable -f x.so x":               {"ask", "ask"},
		"sudo x":                         {"DISALLOWED_CMD", "DISALLOWED_CMD"},
	} {
		for i, blind := range []bool{false, true} {
			p := build(t, Config{Root: "/project", NoListener: blind})
			expect(t, script, p.ScriptIn(script, Shell{Path: bin}), want[i])
		}
	}
	for script, want := range map[string][2]string{ // where commands can put a program on PATH
		"cp x bin/; apply_patch":       {"allow", "ask"},
		"cp x bin/; sh -c apply_patch": {"ask", "ask"},
		"make; terraform plan":         {"ask", "ask"},
		"terraform plan | tee o > p":   {"allow", "allow"},
	} {
		for i, blind := range []bool{false, true} {
			p := build(t, Config{Root: "/project", NoListener: blind})
			expect(t, script, p.ScriptIn(script, Shell{Path: "/project/bin:" + bin}), want[i])
		}
	}
	p := build(t, Config{Root: "/project"})
	expect(t, "wrapped", p.Command(Command{Args: []string{"env", "apply_patch"}, Path: "/usr/bin/env"}), "read")
	expect(t, "made since", p.Command(Command{Args: []string{"apply_patch"}, Path: bin + "/apply_patch"}), "ask")
}

func TestUnparsed(t *testing.T) {
	const script = "((cd d && ls) | wc)"
	p := build(t, Config{Root: "/project"})
	expect(t, script, p.Script(script, ""), "SYNTAX")
	expect(t, script, p.Unparsed(script), "ask")
	expect(t, "denied first", p.Unparsed("sudo x\n"+script), "DISALLOWED_CMD")
	expect(t, "default deny", build(t, Config{Default: Deny}).Unparsed(script), "DISALLOWED_CMD")
	expect(t, "pipeline", build(t, Config{Profile: "pipeline", Default: Ask}).Unparsed(script), "DISALLOWED_CMD")
}

func TestAProgramUnderAnotherName(t *testing.T) {
	p := build(t, Config{Root: "/project", Deny: rules("demo")})
	for _, c := range []Command{
		{Args: []string{"ls"}, Path: "/usr/bin/demo"}, {Args: []string{"/usr/bin/ls"}, Path: "/usr/bin/sudo"},
		{Args: []string{"demo"}, Path: "/bin/busybox"}, {Args: []string{"", "push"}, Path: "/project/demo"},
	} {
		expect(t, c.Path, p.Command(c), "DISALLOWED_CMD")
	}
	unconfined := build(t, Config{Root: "/project", Mode: Unconfined})
	expect(t, "outside", unconfined.Command(Command{Args: []string{"ls"}, Path: "/bin/ls", Dir: "/home/other"}),
		"OUTSIDE_WORKSPACE")
}
