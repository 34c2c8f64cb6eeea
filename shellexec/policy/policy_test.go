package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

func build(t testing.TB, c Config) *Policy {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the cases use Unix paths")
	}
	p, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func rules(patterns ...string) []Rule {
	list := make([]Rule, len(patterns))
	for i, pattern := range patterns {
		list[i].Pattern = pattern
	}
	return list
}

// outcome names a decision: read (allowed and read-only), allow, ask, or the reason for a
// denial or for asking about a protected path.
func outcome(d Decision) string {
	switch {
	case d.Verdict == Deny, d.Reason == ProtectedPath:
		return string(d.Reason)
	case d.Verdict == Allow && d.ReadOnly:
		return "read"
	}
	return string(d.Verdict)
}

func expect(t *testing.T, what string, d Decision, want string) {
	t.Helper()
	if got := outcome(d); got != want {
		t.Errorf("%s: got %s, want %s (%s)", show(what), got, want, d.Detail)
	}
	if d.Verdict != Allow && (d.Detail == "" || d.Suggestion == "") ||
		(d.Verdict == Ask) != (d.Reason == ApprovalRequired) && d.Reason != ProtectedPath {
		t.Errorf("%s: incomplete refusal: %+v", show(what), d)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
}

// eachCase reads the files in testdata. A line of JSON is the Config for the
// lines after it; each of those is an outcome and a script, with ⏎ for a newline.
func eachCase(t testing.TB, f func(p *Policy, want, script string)) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var p *Policy
		for line := range strings.Lines(string(data)) {
			switch line = strings.TrimSpace(line); {
			case line == "", line[0] == '#':
			case line[0] == '{':
				var c struct {
					Config
					WithHosts bool
				}
				if err := json.Unmarshal([]byte(line), &c); err != nil {
					t.Fatal(err)
				}
				if p = build(t, c.Config); c.WithHosts {
					p = p.WithHosts()
				}
			default:
				want, script, _ := strings.Cut(line, " ")
				f(p, want, strings.ReplaceAll(strings.TrimSpace(script), "⏎", "\n"))
			}
		}
	}
}

func TestScripts(t *testing.T) {
	t.Setenv("HOME", "/home/user")
	eachCase(t, func(p *Policy, want, script string) {
		expect(t, script, p.Script(script, ""), want)
		expect(t, script+" (in the root)", p.Script(script, "/project"), want)
	})
}

func TestCommand(t *testing.T) {
	bin := t.TempDir()
	writeFile(t, bin+"/frob", "")
	def := build(t, Config{Root: "/project"})
	own := build(t, Config{Root: "/project", Profile: "none", Allow: rules("sort", "xargs"), Deny: rules("cd")})
	for _, c := range []struct {
		p               *Policy
		args, path, env string
		want            string
	}{
		{def, "git push", "/usr/bin/git", "", "ask"},
		{def, "git status", "/usr/bin/git", "A=1", "read"},
		{def, "rm -rf .cache .git", "/usr/bin/rm", "", "ask"},
		{def, "sh -c cleanup", "/bin/sh", "", "read"}, // there is no such program
		{def, "sh -c frob", "/bin/sh", "PATH=" + bin, "ask"},
		{def, "sh -c f", "/bin/sh", "BASH_FUNC_f%%=()(ls)", "read"},
		{def, "sh -c ls", "/bin/sh", "BASH_FUNC_ls%%=()(sudo)", "DISALLOWED_CMD"},
		{def, "bash", "/bin/bash", "", "allow"},
		{def, "python x.py", "/project/venv/bin/python", "PATH=/project/venv/bin", "allow"},
		{def, "pip install x", "/project/venv/bin/pip", "PATH=/project/venv/bin", "ask"},
		{def, "python x.py", "/usr/bin/python", "PYTHONPATH=.", "allow"},
		{def, "ls", "/usr/bin/ls", "LD_PRELOAD=x.so", "ask"},
		{def, "git log", "/usr/bin/git", "GIT_PAGER=sudo", "DISALLOWED_CMD"},
		{own, "sort f", "/usr/bin/sort", "LC_ALL=C", "read"},
		{own, "sort f", "/project/sort", "", "ask"},
		{own, "sort f", "sort", "", "ask"},
		{own, "xargs sort", "/usr/bin/xargs", "PATH=.:/usr/bin", "ask"},
	} {
		d := c.p.Command(Command{Args: strings.Fields(c.args), Path: c.path, Dir: "/project",
			Env: strings.Fields(c.env)})
		expect(t, c.env+" "+c.args, d, c.want)
	}
}

func TestOpen(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/.env", "KEY=1")
	if err := os.Symlink("/etc", root+"/link"); err != nil {
		t.Skip(err)
	}
	p := build(t, Config{Root: root})
	for path, want := range map[string][2]string{
		root + "/new":         {"read", "allow"},
		root + "/.env":        {"PROTECTED_PATH", "PROTECTED_PATH"},
		root + "/.git/config": {"read", "PROTECTED_PATH"},
		root + "/link/hosts":  {"read", "OUTSIDE_WORKSPACE"},
		root + "/../x":        {"OUTSIDE_WORKSPACE", "OUTSIDE_WORKSPACE"},
		"/dev/stdout":         {"read", "read"},
		"/dev/tcp/host/80":    {"ask", "ask"},
	} {
		expect(t, "read "+path, p.Open(path, false), want[0])
		expect(t, "write "+path, p.Open(path, true), want[1])
	}
}

func TestLandlockChecksOperands(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{".env", ".env.example", ".mcp.json", ".git/hooks/x", "sub/x", "key.pem"} {
		writeFile(t, filepath.Join(root, name), "")
	}
	sandboxed := build(t, Config{Root: root, Hide: []string{"*.pem"}})
	p := build(t, Config{Root: root, Hide: []string{"*.pem"}, Mode: Landlock})
	for _, script := range []string{
		"cat .env", "cd sub && grep KEY ../.env", "source .env", "cp .env sub", "mv .env x", "sh -c 'head key.pem'",
		"cp x .git/hooks/", "cp sub/config .git", "mv -t . sub/.mcp.json", "ln -s x .git/hooks/y",
		"sed -i s/a/b/ .mcp.json",
		"rm .mcp.json", "chmod +x .git/hooks/x", "sort -o .git/config x", "cp .env.example .env",
		"ls && cat .env", "ls && cp x .mcp.json", "sh -c 'ls && cp x .env'",
	} {
		expect(t, script, p.Script(script, ""), "PROTECTED_PATH")
		if d := sandboxed.Script(script, ""); d.Verdict != Allow {
			t.Errorf("%s is not left to the kernel: %s", script, d.Detail)
		}
	}
	for _, script := range []string{
		"ls -l .env key.pem", "stat .env; du .env; find .env; test -f .env", "cat .git/config .mcp.json .env.example",
		"echo .env >> .gitignore", "grep .env .gitignore", "git check-ignore .env", "cp .env.example sub/.env",
		"cp .mcp.json saved.json", "cat /elsewhere/x", "rg --glob .env x",
	} {
		if d := p.Script(script, ""); d.Verdict != Allow {
			t.Errorf("%s: %s", script, d.Detail)
		}
	}
	p = build(t, Config{Root: root, Mode: Unconfined})
	for _, script := range []string{"[ -f .env ] || cp .env.example .env", "if [ ! -f .env ]; then touch .env; fi"} {
		expect(t, script, p.Script(script, ""), "allow")
	}
	expect(t, "expanded", p.Command(Command{Args: []string{"cat", ".env"}, Path: "/bin/cat"}), "PROTECTED_PATH")
	expect(t, "expanded write", p.Command(Command{Args: []string{"cp", "x", ".env"}, Path: "/bin/cp"}),
		"PROTECTED_PATH")
	expect(t, "no sandbox", build(t, Config{Root: root, Mode: Unconfined}).Script("ls -l .env", ""), "read")
}

func TestLiteralWrite(t *testing.T) {
	p := build(t, Config{Root: "/project"})
	const doc = "\n12345\nEOF\n"
	for script, want := range map[string]int{
		"cat > f <<EOF" + doc: 6, "cat <<'EOF' >> \"$f\"" + doc: 6, "tee f <<EOF >/dev/null" + doc: 6,
		"cat <<EOF | tee -a f | wc" + doc: 6, "cat <<EOF | cat - g &> f" + doc: 6, "{ cat <<EOF" + doc + "} > f": 6,
		"exec > f; cat <<EOF" + doc: 6, "bash -c 'cat > f <<EOF" + doc + "'": 6, "env tee f <<< 12345": 6,
		"cat > f <<< 1; cat > g <<EOF" + doc + "cat > h <<< 12": 6, "cat > f <<EOF\n1${a}23${b}45\nEOF": 6,

		"cat <<EOF" + doc: 0, "python - > f <<EOF" + doc: 0, "cat <<EOF | wc > f" + doc: 0, "cat g > f <<EOF" + doc: 0,
		"cat 2> f <<EOF" + doc: 0, "cat > /dev/null <<EOF" + doc: 0, "tee /dev/stderr >&2 <<EOF" + doc: 0,
		"{ x=$(cat <<EOF" + doc + "); } > f": 0, "ls > f; cat <<EOF" + doc: 0,
	} {
		if d := p.Script(script, ""); d.LiteralWrite != want || d.Verdict != Allow {
			t.Errorf("%q: %s with %d bytes, want %d", script, d.Verdict, d.LiteralWrite, want)
		}
	}
}

func TestFilesOnDisk(t *testing.T) {
	root, bin := t.TempDir(), t.TempDir()
	t.Setenv("PATH", bin)
	writeFile(t, bin+"/demo", "#!/bin/sh\n")
	writeFile(t, bin+"/fine", "#!/bin/sh\n")
	writeFile(t, root+"/bad.sh", "#!/usr/bin/env bash\nset -e\n. ./lib.sh\n")
	writeFile(t, root+"/lib.sh", ". ./bad.sh\ndemo\n")
	writeFile(t, root+"/good.sh", "\"$CC\" x; frobnicate; sudo x\n")
	writeFile(t, root+"/tool.py", "#!/usr/bin/python3\ndemo\n")
	writeFile(t, root+"/node_modules/.bin/tsc", "")
	if err := os.Symlink(bin+"/demo", root+"/link"); err != nil {
		t.Skip(err)
	}
	p := build(t, Config{Root: root, Allow: rules("fine"), Deny: rules("demo")})
	for script, want := range map[string]string{
		bin + "/demo": "DISALLOWED_CMD", "./link": "DISALLOWED_CMD", bin + "/fine": "allow",
		"./bad.sh": "DISALLOWED_CMD", "bash bad.sh": "DISALLOWED_CMD", "source lib.sh": "DISALLOWED_CMD",
		"./good.sh": "allow", "./tool.py": "allow",
		"npx tsc -b": "allow", "npx tsc@5": "ask", "npx jest": "ask",
	} {
		expect(t, script, p.Script(script, ""), want)
	}
}

func TestScriptFilesAreJudgedWholeOrAsk(t *testing.T) {
	root := t.TempDir()
	var many, large strings.Builder
	for i := range 100 {
		writeFile(t, fmt.Sprintf("%s/s%d.sh", root, i), "ls\n")
		fmt.Fprintf(&many, "./s%d.sh; ", i)
	}
	padding := "#" + strings.Repeat("x", maxScript-10) + "\n"
	writeFile(t, root+"/padded.sh", padding)
	for i := range filesBudget/maxScript + 1 {
		fmt.Fprintf(&large, "sh %spadded.sh; ", strings.Repeat("./", i))
	}
	for name, content := range map[string]string{
		"bad.sh":      "demo\n",
		"long.sh":     padding + padding + "demo\n",
		"wordy.sh":    strings.Repeat("ls\n", maxCommands+1) + "demo\n",
		"deep.sh":     strings.Repeat("( ", 5000),
		"broken.sh":   "demo\nfi\n",
		"nul.sh":      "#!/bin/sh\ndemo\n#\x00\n",
		"outer.sh":    "./long.sh\n",
		"archive.sh":  "#!/bin/sh\nls\nexit 0\n" + strings.Repeat("\x00(\xff", maxScript),
		"unpacker.sh": "#!/bin/sh\ndemo\nexit 0\n\x00(\xff",
		"launcher":    "#!/bin/sh\n'''exec' python \"$0\"\n' '''\nsys.exit(main())\n",
		"binary":      "\x7fELF\x00(" + padding + padding,
	} {
		writeFile(t, filepath.Join(root, name), content)
	}
	p := build(t, Config{Root: root, Deny: rules("demo", "./s1.sh prod")})
	for script, want := range map[string]string{
		many.String(): "allow", many.String() + "./bad.sh": "DISALLOWED_CMD", large.String() + "./bad.sh": "ask",
		"./long.sh": "ask", "sh wordy.sh": "ask", "./deep.sh": "ask", "./broken.sh": "ask", "./outer.sh": "ask",
		"./nul.sh": "DISALLOWED_CMD", "./unpacker.sh": "DISALLOWED_CMD",
		"./archive.sh; ./launcher; ./binary; ./missing": "allow", "source long.sh": "allow",
		"bash s1.sh prod": "DISALLOWED_CMD", "bash s1.sh test": "allow",
	} {
		d := p.Script(script, "")
		if expect(t, script, d, want); want == "ask" && !strings.Contains(d.Detail, "rules cannot be checked") {
			t.Errorf("%s: %s", show(script), d.Detail)
		}
	}
	expect(t, "no rules", build(t, Config{Root: root}).Script("./long.sh; ./broken.sh", ""), "allow")
	expect(t, "default deny", build(t, Config{Root: root, Default: Deny, Deny: rules("demo")}).Script("./long.sh", ""),
		"DISALLOWED_CMD")
}

func TestParts(t *testing.T) {
	p := build(t, Config{Root: "/project", Deny: []Rule{{"npm publish", "Open a release PR instead."}}})
	got := p.Script(`ls | timeout 9 git -C "$d" push -u; git remote add o u`, "").Commands
	want := []Part{
		{Command: "ls", Verdict: Allow, Rule: "ls", Inert: true},
		{Command: "git -C … push -u", Verdict: Ask, Rule: "git push", Network: true, GitConfig: true},
		{Command: "git remote add o u", Verdict: Ask, Rule: "git remote", GitConfig: true},
	}
	for i := range got {
		got[i].Detail = ""
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
	if d := p.Script("curl x; npm publish", ""); d.Verdict != Deny || d.Suggestion != "Open a release PR instead." {
		t.Errorf("the rule's message is lost: %+v", d)
	}
}

func TestRefusalsAreShortAndPlain(t *testing.T) {
	p := build(t, Config{Root: "/project"})
	long := "\x1b[2J\u202e" + strings.Repeat("x", 100_000)
	for _, script := range []string{"'" + long + "'", "sudo '" + long + "'", "echo > '/" + long + "'",
		"git '" + long + "'", "fi '" + long} {
		d := p.Script(script, "")
		if text := fmt.Sprint(d); d.Verdict == Allow || len(text) > 2000 || strings.ContainsAny(text, "\x1b\u202e") {
			t.Errorf("%s: %s with %d bytes: %s", show(script), d.Verdict, len(text), show(text))
		}
	}
	d := p.Script(strings.Repeat("ls;", 5000)+strings.Repeat("git push;", 5000), "")
	if last := d.Commands[len(d.Commands)-1]; len(d.Commands) != maxParts+1 || last.Rule != "git push" {
		t.Errorf("%d parts, the last %+v", len(d.Commands), last)
	}
}

func TestLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("its scripts are large")
	}
	p := build(t, Config{Root: "/project"})
	for _, script := range []string{
		"echo " + strings.Repeat("x", maxScript),
		strings.Repeat("( ", 400_000),
		"echo " + strings.Repeat("$(", 400_000),
		"echo $((" + strings.Repeat("(", 400_000),
		"echo " + strings.Repeat("${x:-", 100_000),
		strings.Repeat("if ", 300_000),
		strings.Repeat("ls|", 30_000) + "ls",
		strings.Repeat("env ", 1000) + "ls",
		strings.Repeat("eval ", 1000) + "ls",
		strings.Repeat("cd a;", 20_000),
		"echo " + strings.Repeat("{1..64} ", 10_000),
		"echo > " + strings.Repeat("a/", 100_000),
		strings.Repeat("ls;", maxCommands+1),
		"rm" + strings.Repeat(" a", 400_000),
		"git" + strings.Repeat(" $a", 300_000),
		strings.Repeat(">a;", 300_000),
	} {
		expect(t, script, p.Script(script, ""), "LIMIT")
	}
	for _, script := range []string{
		"cat <<'EOF'\n" + strings.Repeat("(", 900_000) + "\nEOF",
		strings.Repeat("ls && ", 500) + "ls",
		strings.Repeat("grep -c x < src/app/main.go | /usr/bin/sort | uniq\n", 5000),
		"echo {1..999999999} " + strings.Repeat("{a,b}", 200),
		"echo " + strings.Repeat("{a,", 50_000) + strings.Repeat("}", 50_000),
		"echo " + strings.Repeat("a*", 200_000),
	} {
		expect(t, script, p.Script(script, ""), "read")
	}
}

func TestACommandBehindTooManyOptionsAsks(t *testing.T) {
	script := "uv run" + strings.Repeat(" --a x@1", 40) + " demo"
	expect(t, script, build(t, Config{Root: "/project", Deny: rules("demo")}).Script(script, ""), "ask")
}

func TestManyExpandedArguments(t *testing.T) {
	args := strings.Fields("rm" + strings.Repeat(" a/b/c/d/e/f/g/h/i/j/k/l/m/n/o", 20_000))
	expect(t, "rm *", build(t, Config{Root: "/project"}).Command(Command{Args: args}), "allow")
}

func TestLoopbackNeedsNoNetwork(t *testing.T) {
	for mode, want := range map[Mode]bool{OwnLoopback: false, Sandboxed: true} {
		p := build(t, Config{Root: "/project", Mode: mode, Ask: rules("curl")})
		if d := p.Script("curl localhost", ""); d.Verdict != Ask || d.Commands[0].Network != want {
			t.Errorf("mode %q: %+v", mode, d)
		}
	}
}

func TestUnknownNodeIsRefused(t *testing.T) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBats)).Parse(strings.NewReader(`@test "x" { ls; }`), "")
	if err != nil {
		t.Fatal(err)
	}
	j := build(t, Config{}).newJudge(Shell{})
	j.script(&script{file: file})
	expect(t, "@test", j.decision(), "UNSUPPORTED")
}

func TestConcurrentUse(t *testing.T) {
	p := build(t, Config{Root: "/project"})
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { expect(t, "braces", p.Script("git {push,$'x'}; cmake; rsync a b", ""), "ask") })
	}
	wg.Wait()
}

func TestConfigErrors(t *testing.T) {
	for want, c := range map[string]Config{
		`profile: "strict" is not one of none, pipeline`: {Profile: "strict"},
		`default: "yes"`:               {Default: "yes"},
		`writes: "never"`:              {Writes: "never"},
		`deny[2]: "": the rule names`:  {Deny: rules("a", "b", "")},
		`allow[0]: "a | b": a rule is`: {Allow: rules("a | b")},
		`ask[0]: "a $x": a rule is no`: {Ask: rules("a $x")},
		`ask[0]: "a [z-a]": bad glob`:  {Ask: rules("a [z-a]")},
		`starts with a program`:        {Deny: rules("--force")},
		`need a rule each`:             {Allow: rules("A=1 make")},
		`write "git reset"`:            {Deny: rules("git reset:*")},
		`write "curl"`:                 {Deny: rules("curl:*")},
	} {
		if _, err := New(c); !errors.As(err, new(*ConfigError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDescribe(t *testing.T) {
	for want, c := range map[string]Config{
		"interpreters, build and test tools":    {},
		"Interpreters, build tools, workspace":  {Mode: Unconfined},
		"against localhost":                     {Mode: OwnLoopback},
		"read-only":                             {Profile: "readonly"},
		"one pipeline of tail, rg":              {Profile: "pipeline"},
		"Denied: `rm -rf`. Other programs are":  {Profile: "none", Default: Allow, Deny: rules("rm -rf")},
		"Writes by redirection or tee need app": {Writes: Ask},
	} {
		if got := build(t, c).Describe(); !strings.Contains(got, want) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func BenchmarkCommand(b *testing.B) {
	p := build(b, Config{Root: b.TempDir()})
	for _, line := range []string{"ls", "grep -rn TODO src", "git log --oneline -5"} {
		c := Command{Args: strings.Fields(line)}
		c.Path = "/usr/bin/" + c.Args[0]
		b.Run(c.Args[0], func(b *testing.B) {
			for b.Loop() {
				p.Command(c)
			}
		})
	}
}

func BenchmarkScript(b *testing.B) {
	p := build(b, Config{Root: b.TempDir()})
	for _, script := range []string{"echo hi", "ls", "cat f | grep x | wc -l"} {
		b.Run(strings.Fields(script)[0], func(b *testing.B) {
			for b.Loop() {
				p.Script(script, "")
			}
		})
	}
}

func TestALinkThatIsRemovedFirst(t *testing.T) {
	root := t.TempDir()
	if err := errors.Join(os.Symlink("/etc", root+"/link"), os.Symlink("/usr", root+"/.mcp.json")); err != nil {
		t.Skip(err)
	}
	for _, mode := range []Mode{Sandboxed, Unconfined} {
		p := build(t, Config{Root: root, Mode: mode})
		for script, want := range map[string]string{
			"mv link old; mkdir link; echo > link/f": "allow",
			"rm link; mkdir link; cd link; echo > f": "allow",
			"echo > link/f; rm link":                 "OUTSIDE_WORKSPACE",
			"rm other; echo > link/f":                "OUTSIDE_WORKSPACE",
			"rm link; sh -c 'echo > link/f'":         "OUTSIDE_WORKSPACE", // nothing would judge it again
		} {
			expect(t, script, p.Script(script, ""), want)
		}
	}
	p := build(t, Config{Root: root, Mode: Unconfined})
	for _, script := range []string{"rm -r link/", "rm link/hosts", "rm -r link/.", "rm -r link/..", "shred link",
		"find -L link -delete", "rm .mcp.json"} {
		expect(t, script, p.Script(script, ""), "OUTSIDE_WORKSPACE")
	}
}
