package policy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func asking(d Decision) []Part {
	return slices.DeleteFunc(d.Commands, func(p Part) bool { return p.Verdict != Ask })
}

func TestInert(t *testing.T) {
	p := build(t, Config{Root: t.TempDir()})
	for want, scripts := range map[bool][]string{
		true: {
			"cd sub && echo hi", "git status | tail -3 | grep x", "echo a > out.txt", "CI=1 timeout 5 ls",
			"ls | tee log",
			`tail "$f"`, "awk '{print $1}' f", "sh -c 'echo a'", "f() { ls; }; f",
		},
		false: {
			"python3 x.py", "make", `awk 'BEGIN{system("id")}'`, "git commit -m x", "cp a b", "./tool", "source env.sh",
			"sh x.sh",
			`echo a > "$f"`, `sh -c 'cat < $f'`, "NODE_OPTIONS=-r ls", "https_proxy=x ls", "$cmd", "sed -i s/a/b/ f",
			"sort $x",
			"bash -lc ls", "f() { make; }", "echo $(make)", `awk 'BEGIN{getline < "/inet/tcp/0/h/80"}'`,
			strings.Repeat("ls;", 2*maxParts) + "make",
		},
	} {
		for _, script := range scripts {
			parts := p.Script(script, "").Commands
			if got := !slices.ContainsFunc(parts, func(p Part) bool { return !p.Inert }); got != want {
				t.Errorf("%s: inert is %v", show(script), got)
			}
		}
	}
}

func TestRuleOutlastsExpansion(t *testing.T) {
	root := t.TempDir()
	for _, c := range []struct {
		config             Config
		script, args, path string
		want               Part
	}{
		{Config{}, `git push origin "$b"`, "git push origin main", "/usr/bin/git",
			Part{Rule: "git push", Network: true}},
		{Config{}, "git push -f", "git push origin +main", "/usr/bin/git",
			Part{Rule: "git push --force", Network: true}},
		{Config{}, "git push -d o b", "git push o :b", "/usr/bin/git", Part{Rule: "git push --delete", Network: true}},
		{Config{}, "npm i $p", "npm i left-pad", "/usr/bin/npm", Part{Rule: "npm install", Network: true}},
		{Config{}, `curl "$u"`, "curl example.com", "/usr/bin/curl", Part{Rule: "curl", Network: true}},
		{Config{}, `git remote add o "$u"`, "git remote add o u", "/usr/bin/git",
			Part{Rule: "git remote", GitConfig: true}},
		{Config{}, "frob $x", "frob a b", "", Part{Rule: "frob"}},
		{Config{}, "rm -rf .git", "rm -rf .git", "/bin/rm", Part{Rule: "remove .git", Repository: true}},
		{Config{Ask: rules("git")}, "git push", "git push", "/usr/bin/git", Part{Rule: "git push", Network: true}},
		{Config{Ask: rules("git push -f")}, "git push -f", "git push -f", "/usr/bin/git",
			Part{Rule: "git push -f", Network: true}},
		{Config{Ask: rules("*")}, "make $x", "make all", "/usr/bin/make", Part{Rule: "make"}},
		{Config{Mode: Unconfined}, "pytest", "pytest", filepath.Join(root, "venv/bin/pytest"), Part{Rule: "pytest"}},
	} {
		c.config.Root, c.want.Verdict = root, Ask
		p := build(t, c.config)
		for _, d := range []Decision{p.Script(c.script, ""),
			p.Command(Command{Args: strings.Fields(c.args), Path: c.path})} {
			parts := asking(d)
			for i := range parts {
				parts[i].Command, parts[i].Detail = "", ""
			}
			if !slices.Equal(parts, []Part{c.want}) {
				t.Errorf("%s: got %+v, want %+v", c.script, parts, c.want)
			}
		}
	}
}

func TestUnknown(t *testing.T) {
	p := build(t, Config{Root: t.TempDir()})
	for _, script := range []string{"$cmd x", `eval "$x"`, "ls | xargs git", "ls | sh", `"" x`} {
		parts := asking(p.Script(script, ""))
		if len(parts) == 0 || slices.ContainsFunc(parts,
			func(p Part) bool { return !p.Unknown || p.Rule == "" || p.Inert }) {
			t.Errorf("%s: %+v", script, parts)
		}
	}
}

func TestAnOptionThatNamesAHelperIsAPartOfItsOwn(t *testing.T) {
	p := build(t, Config{Root: t.TempDir()})
	for want, scripts := range map[bool][]string{
		false: {"git pull --rebase", "npm install -D x", "pip install -r r.txt", "curl -sSL https://h",
			"ssh -p 22 h ls", "scp -r a h:"},
		true: {
			"ssh -o ProxyCommand=./x h", "ssh -vF cfg h", "scp -S ./x a h:", "wget --use-askpass=./x h",
			"git clone --template=t u",
			"npm install --script-shell ./x", "cargo add x --config c.toml", "./git push",
		},
	} {
		for _, script := range scripts {
			parts := p.Script(script, "").Commands
			if got := slices.ContainsFunc(parts,
				func(p Part) bool { return p.Verdict == Allow && !p.Inert }); got != want {
				t.Errorf("%s: %+v", script, parts)
			}
		}
	}
}

// What the listener would stop at the first program is asked before the script runs.
func TestAChangedPathAsksAhead(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/bin/activate", `PATH="$PWD/bin:$PATH"; export PATH`)
	writeFile(t, root+"/bin/python", "\x7fELF\x00")
	kept := Shell{Env: []string{"PATH=" + root + "/bin:/usr/bin"}}
	rulesOf := func(d Decision) (rules []string) {
		for _, part := range asking(d) {
			rules = append(rules, part.Rule)
		}
		return slices.Sorted(slices.Values(rules))
	}
	p := build(t, Config{Root: root, Mode: Unconfined, Deny: rules("demo"), Allow: rules("python")})
	for name, file := range map[string]string{"ls": "/usr/bin/ls", "python": root + "/bin/python"} {
		late := rulesOf(p.Command(Command{Args: []string{name}, Path: file, Env: kept.Env}))
		for _, d := range []Decision{p.Script("source bin/activate; "+name, ""), p.ScriptIn(name, kept)} {
			if ahead := rulesOf(d); len(late) == 0 || !slices.Equal(ahead, late) {
				t.Errorf("%s asks for %q ahead, and for %q late", name, ahead, late)
			}
		}
	}
	expect(t, "builtin", p.ScriptIn("echo", kept), "read")
	p = build(t, Config{Root: root, Deny: rules("demo")})
	expect(t, "sandboxed", p.Script("source bin/activate; python", ""), "allow")
	expect(t, "sandboxed and kept", p.ScriptIn("ls", kept), "read")
}

func TestNobodyIsAskedAboutARepositoryThatIsNotThere(t *testing.T) {
	root := t.TempDir()
	p, err := New(Config{Root: root})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []Verdict{Allow, Ask} {
		if d := p.Script("find . -delete", ""); d.Verdict != want {
			t.Errorf("got %s, want %s: %s", d.Verdict, want, d.Detail)
		}
		_ = os.Mkdir(filepath.Join(root, ".git"), 0o755)
	}
}
