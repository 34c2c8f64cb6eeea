//go:build unix

package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func runBash(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// Each script puts a link to ../out in the workspace and writes through it, as running it shows.
func TestAWriteThroughANewLinkAsks(t *testing.T) {
	const setup = `mkdir out project; cd project; mkdir sub from; git init -q; ln -s "$HOME/out" l; tar cf a.tar l
		git add l; git diff --cached > l.patch; git -c user.name=a -c user.email=a@b commit -qm l; mv l from`
	for _, script := range []string{
		"tar xf a.tar; echo > l/marker",
		"tar -xf a.tar -C sub && touch sub/l/marker",
		"tar xf a.tar; echo > l/../out/marker",
		"tar xf a.tar; mv l sub/k; cp a.tar sub/k/marker",
		"tar xf a.tar; cd l; git init -q marker",
		"git checkout l; echo | tee l/marker",
		"git clone -q . copy; echo > copy/l/marker",
		"git apply l.patch; echo > l/marker",
		"cp -RP fr* d; echo > d/l/marker",
		"mkdir a; cp -RP from a; mv a b; echo > b/from/l/marker",
		"for i in 1 2; do touch l/marker || :; tar xf a.tar; done",
		"tar xf a.tar && cd l && touch marker",
		"trap 'touch l/marker' EXIT; tar xf a.tar",
	} {
		home := t.TempDir()
		runBash(t, home, setup)
		root := home + "/project"
		for _, mode := range []Mode{Unconfined, Landlock} {
			expect(t, script, build(t, Config{Root: root, Mode: mode, NoListener: true}).Script(script, ""), "ask")
		}
		runBash(t, root, script)
		if _, err := os.Stat(home + "/out/marker"); err != nil {
			t.Errorf("%s does no harm: %v", script, err)
		}
	}
}

func TestWritesBesideNewLinks(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/sub/f", "")
	p := build(t, Config{Root: root, Mode: Unconfined, NoListener: true})
	for script, want := range map[string]string{
		"ln -s /etc/hosts; echo > hosts":                "ask",
		"cp -s /etc/hosts h; echo > h":                  "ask",
		"mkdir d; ln -s /etc/hosts d/f; cp sub/f d":     "ask",
		"git stash; truncate -s0 *.log":                 "ask",
		"ln -s /etc/hosts l; truncate -s0 l*":           "ask",
		"cp sub/f g; rm *.o":                            "allow",
		"unzip a.zip; gzip l/f":                         "ask",
		"rsync -a sub/ d; rm d/l/f":                     "ask",
		"echo > f; git stash; git add f; git diff":      "allow",
		"git checkout -b x; git reset HEAD f; echo > f": "allow",
		"git checkout -b x main; echo > f":              "ask",
		"tar xf a.tar; tar xf b.tar -C l":               "ask",
		"git reset --hard; echo > f":                    "ask",
		"git add .; git commit -m x; echo > f":          "allow",
		"tar xf a.tar -C sub; echo > f":                 "allow",
		"unzip a.zip -d sub; echo > f":                  "allow",
		"tar xzf a.tgz; rm a.tgz":                       "allow",
		"tar czf a.tgz sub; tar tf a.tgz > f":           "allow",
		"git clone . copy; echo > f":                    "allow",
		"for i in 1 2; do cp -r sub d; echo >> f; done": "allow",
	} {
		expect(t, script, p.Script(script, ""), want)
	}
}

func TestChanges(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/sub/sub/f", "")
	p := build(t, Config{Root: root, NoListener: true})
	for script, want := range map[string]string{
		"sleep 1; echo > a | tee b /dev/null": "a b", "sed -i.bak p a; timeout 5 mv b c; rm -r d": "a b c d",
		"echo > a; make": "", `echo > a > "$f"`: "", "rm a *.o": "", "ln -s a b": "", "echo > a; git add a": "",
		"echo > a; ls | xargs rm": "", "sed -i 'e x' a": "",
		"for i in 1 2; do echo > a; cd sub; done": "", "trap 'rm a' EXIT; cd sub": "",
		"mkdir d && cd d && echo > a": "a d",
	} {
		var got []string
		for _, path := range p.Script(script, "").Changes {
			got = append(got, filepath.Base(path))
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", script, got, want)
		}
	}
}

// With no listener, a relative path is judged only where it is sure which directory it starts at.
func TestTheDirectoryAfterACdThatMayFail(t *testing.T) {
	root := t.TempDir()
	writeFile(t, root+"/.git/config", "")
	writeFile(t, root+"/sub/f", "")
	for _, mode := range []Mode{Unconfined, Landlock} {
		p := build(t, Config{Root: root, Mode: mode, NoListener: true})
		for script, want := range map[string]string{
			"mkdir d && cd d && touch a && echo > b":        "allow",
			"git -C d status; touch a":                      "allow",
			"cd sub || exit; touch a":                       "allow",
			"mkdir d && cd d && echo > ../../a":             "OUTSIDE_WORKSPACE",
			"cd d; echo > ../a":                             "ask",
			"! cd d && echo > ../a":                         "ask",
			"cd d || true && echo > ../a":                   "ask",
			"false && cd sub || true && echo > ../a":        "ask",
			"for i in 1 2; do echo > config; cd .git; done": "ask",
		} {
			expect(t, script, p.Script(script, ""), want)
		}
	}
}

func TestALoopThatChangesDirectoryAsksOnce(t *testing.T) {
	p := build(t, Config{Root: t.TempDir(), NoListener: true})
	if asks := asking(p.Script(`for d in a b; do cd "$d"; git push; cd ..; done`, "")); len(asks) != 1 {
		t.Errorf("got %+v", asks)
	}
}
