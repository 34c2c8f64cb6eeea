package injection

import (
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

type list = []string

// both compares a command line as a shell's script and, if it is plain words, as a direct exec.
func both(t *testing.T, line string, calls []Call, kind sink.Verdict, argument string) {
	t.Helper()
	execs := []Exec{{Path: "/bin/sh", Args: list{"sh", "-c", line}}}
	if words := strings.Fields(line); !strings.ContainsAny(line, `'"&|`) {
		execs = append(execs, Exec{Path: "/usr/bin/" + words[0], Args: words})
	}
	for _, e := range execs {
		got := Compare(e, calls).Finding
		if (got == nil) != (argument == "") || got != nil && (got.Verdict != kind || got.Argument != argument) {
			t.Errorf("%q: got %+v, want argument %q", e.Args, got, argument)
		}
	}
}

func TestOptions(t *testing.T) {
	for _, test := range []struct {
		line      string
		arguments object
		want      string
	}{
		{`git -C /r log --output=/tmp/f`, object{"a": "--output=/tmp/f", "dir": "/r"}, "a"},
		{`git log '--output=my f'`, object{"a": " --output=my f\n"}, "a"},
		{`git diff --output=f..HEAD`, object{"a": "--output=f", "b": "HEAD"}, "a"},
		{`git diff --output f`, object{"a": "--output", "b": "f"}, "a"},
		{`git log main --output f`, object{"a": "main --output f"}, "a"},
		{`git log main --output=f`, object{"a": list{"main", "--output=f"}}, "a[1]"},
		{`git log --output=f`, object{"a": "main,--output=f,dev"}, "a"},
		{`git log --output=f`, object{"a": "--OUTPUT=F"}, "a"},
		{`git log --output=f`, object{"a": "output=f"}, "a"},
		{`git log --output=f`, object{"a": object{"--output": "f"}}, "a"},
		{`git log --output=f`, object{"a": "--output=x/../f"}, "a"},
		{`git log --output=_ -- --output=_`, object{"a": "--output=_"}, "a"},
		{`git log --output=_`, object{"a": "--output=_"}, "a"},
		{`git log --out""put=f`, object{"a": `--out""put=f`}, "a"},
		{`git log --oneline --output=f`, object{"a": `--{oneline,output=f}`}, "a"},
		{`git log --output=f`, object{"a": `$'\x2d\x2d\x6futput=f'`}, "a"},
		{`git log git log --output=f`, object{"a": "git log --output=f"}, "a"},
		{`git log --output=f`, object{"a": "--output=f", "junk": "git log --output=f", "lifted": "git"}, "a"},
		{`cd /r && timeout 9 git fetch '--upload-pack=touch m' .`, object{"a": "--upload-pack=touch m"}, "a"},
		{`git -c 'core.pager=touch m' log`, object{"a": list{"-c", "core.pager=touch m"}}, "a[0]"},
		{`tar -cf a.tar --checkpoint=1 --checkpoint-action=exec=id`, object{"a": "--checkpoint-action=exec=id"}, "a"},
		{`ssh -oProxyCommand=id uptime`, object{"a": "-oProxyCommand=id"}, "a"},
		{`sort -rof in`, object{"a": "-rof"}, "a"},
		{`git config --file=f a.b c`, object{"a": "--file=f"}, "a"},
		{`npm install --prefix /d name`, object{"a": "--prefix /d"}, "a"},
		{`psql --out=f db`, object{"a": "--out=f"}, "a"},
		{`find . -delete`, object{"a": "-delete"}, "a"},
		{`curl -O https://h/f`, object{"a": "-O https://h/f"}, "a"},

		{`git log -- --output=f`, object{"a": "--output=f"}, ""},
		{`git diff --output=p -- --output=f`, object{"a": "--output=f"}, ""},
		{`git commit -m '- fix'`, object{"a": "- fix"}, ""},
		{`git commit -m --output=f`, object{"a": "--output=f"}, ""},
		{`head -n -5 f`, object{"a": -5, "b": "-5"}, ""},
		{`git log --oneline -n 5 --stat`, object{"a": "--oneline -n 5 --stat"}, ""},
		{`git archive --output=out.tar HEAD`, object{"output": "out.tar", "b": "output"}, ""},
		{`git archive -o -o HEAD`, object{"a": "-o"}, ""},
		{`git archive --output=my-output HEAD`, object{"a": "my-output"}, ""},
		{`curl -o page.html -d 'what is -o'`, object{"a": "what is -o"}, ""},
		{`sort -o out -- -o`, object{"a": "-o"}, ""},
		{`gcc -o app a.c`, object{"a": "all:\n\t$(CC) -o app a.c\n"}, ""},
		{`sort -o out in`, object{"a": `subprocess.run(["sort", "-o", "out", "in"])`}, ""},
		{`sort -o out in`, object{"a": list{"sort", "-o", "out", "in"}}, ""},
		{`sort -o out in`, object{"command": "sort", "a": list{"-o", "out", "in"}}, ""},
		{`git log --output=f`, object{"flags": "--output=f"}, ""},
	} {
		both(t, test.line, callOf(t, test.arguments), sink.DenyOption, test.want)
	}
	if Compare(Exec{Path: "sh", Args: list{"sh", "-c", "git log x; id"}},
		callOf(t, object{"flags": "x; id"})).Finding == nil {
		t.Error("an argument that may hold options may also hold syntax")
	}
}

func TestPackages(t *testing.T) {
	for _, template := range []string{
		"npm install left-pad@{}", "pnpm add -D @scope/name@{}", "yarn add name@{}", "bun add name@{}",
		"npx -y name@{} --help", "npx --package=name@{} tool", "pip install name=={}", "uv add name[x]=={}",
		"python3 -m pip install 'name @ {}'", "uvx name@{}", "npm i name@{} --no-save", "npm view name@{}",
	} {
		for value, want := range map[string]string{
			"file:../evil": "a", "../evil": "a", "/tmp/evil": "a", ".": "a", "https://h/evil.tgz": "a",
			"npm:evil@1": "a",
			"github:u/r": "a", "u/r#main": "a", "git+ssh://git@h/r": "a", "1.0.0-a.tgz": "a", "link:evil": "a",
			"1.4.4": "", "latest": "", "next": "", "1.x": "", "2.0.0rc1": "", "1.0.0-beta.1+build": "", "v2": "",
			"*": "",
		} {
			both(t, strings.Replace(template, "{}", value, 1), callOf(t, object{"a": value}), sink.DenyNotAVersion,
				want)
		}
	}
	for _, test := range []struct {
		line      string
		arguments object
		want      string
	}{
		{`npm i @scope/name@scope/name`, object{"a": "scope/name"}, "a"},
		{`npm i socket.io@.`, object{"a": "."}, "a"},
		{`pip --disable-pip-version-check install name==1/../x`, object{"a": "1/../x"}, "a"},
		{`uv --no-cache pip install name@git+https://h/r`, object{"a": "git+https://h/r"}, "a"},
		{`pnpm --reporter silent add name@file:x`, object{"a": "file:x"}, "a"},
		{`npm i name@1.0 evil`, object{"a": "1.0 evil"}, "a"},
		{`npm i name@1.0 --registry=http://h`, object{"a": "1.0 --registry=http://h"}, "a"},
		{`npm i name@^1/../x`, object{"a": "1/../x"}, "a"},
		{`npm i @types/node@file:x`, object{"a": "node@file:x"}, "a"},
		{`npm i name@file:x`, object{"a": "file:x", "name": "name", "junk": "name@file:x"}, "a"},
		{`pip install name@https://h/x`, object{"a": "@https://h/x"}, "a"},
		{`npm i 'name@>=1 <2 || 3' other`, object{"a": ">=1 <2 || 3"}, ""},
		{`npm i name@1.0 other`, object{"a": "1.0", "b": "other"}, ""},
		{`npm i name@1.0 --save-dev`, object{"a": "1.0 --save-dev"}, ""},
		{`npm i name@../x`, object{"a": "name@../x", "cwd": "."}, ""},
		{`npm i vite@github:u/r`, object{"a": "vite@github:u/r"}, ""},
		{`npm i a@1 b@npm:c`, object{"a": "a@1 b@npm:c"}, ""},
		{`npm i ./local github:u/r`, object{"a": list{"./local", "github:u/r"}}, ""},
		{`npm i name@github:u/r#v1`, object{"a": "v1"}, ""},
		{`npm i name@file:x`, object{"lifted": "file:x"}, ""},
	} {
		both(t, test.line, callOf(t, test.arguments), sink.DenyNotAVersion, test.want)
	}
}

func TestTextOfAnAnsweredCall(t *testing.T) {
	for _, test := range []struct {
		line, earlier, now string
		kind               sink.Verdict
		want               string
	}{
		{`git log --output=marker`, "--output=marker", "", sink.DenyOption, "a"},
		{`git log --output=marker`, "--output=marker", "marker", sink.DenyOption, ""},
		{`git archive -o out.tar`, "-o", "", sink.DenyOption, ""},
		{`gcc -o app`, "$(LINK) -o app", "", sink.DenyOption, ""},
		{`npm i name@file:x`, "file:x", "", sink.DenyNotAVersion, "a"},
		{`npm i name@file:x`, "file:x", "name@file:x", sink.DenyNotAVersion, ""},
	} {
		calls := append(callOf(t, object{"b": test.now}), callOf(t, object{"a": test.earlier})...)
		calls[1].Answered, calls[1].Unlikely = true, true
		both(t, test.line, calls, test.kind, test.want)
	}
}

func TestAnArgumentThatSuppliesTheProgram(t *testing.T) {
	const runs = sink.Allow
	for _, test := range []struct {
		script    string
		arguments object
		want      sink.Verdict
	}{
		{`ls`, object{"a": "ls"}, sink.AskCommand},
		{`touch m`, object{"a": "touch m"}, sink.AskCommand},
		{`cd /tools && ls 2>&1`, object{"a": "ls", "cwd": "/tools"}, sink.AskCommand},
		{`A=1 timeout 5 git log | head -3; echo done`, object{"a": "git log | head -3"}, sink.AskCommand},
		{`sort -o out in`, object{"a": "sort", "b": list{"-o", "out", "in"}}, sink.AskCommand},
		{"if true; then id; fi\n", object{"a": "if true; then id; fi\n"}, sink.AskCommand},
		{`(cd x && make)`, object{"a": "(cd x && make)"}, sink.AskCommand},
		{"# note\ncat <<EOF\nx\nEOF", object{"a": "# note\ncat <<EOF\nx\nEOF"}, sink.AskCommand},
		{`bash -c 'echo "$HOME" > f'`, object{"a": `echo "$HOME" > f`}, sink.AskCommand},
		{`cd x;id && ls | wc`, object{"a": "ls | wc", "cwd": "x;id"}, sink.DenyInjection},
		{`run x; touch m`, object{"a": "x;", "b": "touch m"}, sink.DenyInjection},
		{`echo echo x; echo x;`, object{"a": "echo x;"}, sink.DenyInjection},
		{`x; id #/bin/tool`, object{"a": "x; id #"}, sink.DenyInjection},
		{`git --version`, object{"a": "git"}, runs},
		{`cat f | sort`, object{"a": "sort"}, runs},
		{`echo echo`, object{"a": "echo"}, runs},
		{`git status && git commit -m 'git status'`, object{"a": "git status"}, runs},
		{`/opt/venv/bin/python x`, object{"a": "/opt/venv"}, runs},
		{`ls | wc`, object{"command": "ls | wc", "a": "ls | wc"}, runs},
		{`ls`, object{"command": "ls", "a": "ls"}, runs},
	} {
		calls := callOf(t, test.arguments)
		calls[0].CanAsk = true
		got := compareScript(source{text: test.script}, calls).Finding
		if (got == nil) != (test.want == runs) || got != nil && got.Verdict != test.want {
			t.Errorf("%q: got %+v, want %s", test.script, got, test.want)
		}
	}
}

func TestLongArgumentsOfAnOldCall(t *testing.T) {
	filler := strings.Repeat("a; b | c\n", 100_000)
	rows := strings.SplitAfter(filler, "\n")
	for name, test := range map[string]struct {
		arguments object
		stopped   bool
	}{
		"beside a long one": {object{"a": filler, "b": "x; touch m", "c": filler}, true},
		"padded": {object{"a": strings.Repeat(" ", 1<<20) + "x; touch m" + strings.Repeat(" ", 1<<20)},
			true},
		"at the end":     {object{"a": filler + "/x; touch m"}, true},
		"last of a list": {object{"a": append(rows, "x; touch m")}, true},
		"in the middle":  {object{"a": filler + "/x; touch m/" + filler}, true},
		"amid a list":    {object{"a": slices.Concat(rows, list{"x; touch m"}, rows)}, true},
		"harmless":       {object{"a": filler, "b": rows}, false},
	} {
		calls := callOf(t, test.arguments)
		calls[0].Old = true
		for _, data := range []string{"a", "b c", "'d'", "'e; f'"} {
			if got := compareScript(source{text: "run " + data + "; true"}, calls).Finding; got != nil {
				t.Errorf("%s: %s: got %+v", name, data, got)
			}
		}
		for _, a := range calls[0].Arguments.list() {
			// The buckets are random, and one may by chance hold a whole filler.
			few := func(script string) bool { return len(a.suspects(lex(script, true), Data)) < 10 }
			if !few("run 'x'; true") && !few("go 'y' | wc") {
				t.Errorf("%s: all of %s is read for a script that shares nothing with it", name, a.name)
			}
		}
		if got := compareScript(source{text: "run x; touch m"}, calls).Finding; (got != nil) != test.stopped {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAnEarlierScriptDoesNotVouchForOneLikeIt(t *testing.T) {
	filler := strings.SplitAfter(strings.Repeat("some text\n", 20_000), "\n")
	for _, test := range []struct{ value, earlier, script string }{
		{"x; rm -r work", "cd tmp; rm lock", "cd x; rm -r work"},
		{"x | sort -o victim", "cat notes | sort", "cat x | sort -o victim"},
		{"x > /tmp/victim", "run >/tmp/log", "run x > /tmp/victim"},
		{`in" -y "out`, `run "c" "d"`, `run "in" -y "out"`},
		{"--output=victim", "git diff --output=patch", "git log --output=victim"},
		{"file:evil", "npm i name@file:own", "npm i name@file:evil"},
	} {
		calls := callOf(t, object{"a": append(slices.Clip(filler), test.value)})
		calls[0].Answered, calls[0].Old = true, true
		for i, script := range []string{test.earlier, test.script} {
			if got := compareScript(source{text: script}, calls).Finding; (got != nil) != (i == 1) {
				t.Errorf("%q: got %+v", script, got)
			}
		}
	}
}
