//go:build unix

package sandbox

import (
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/sandbox/testdata/sbpl"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

var update = flag.Bool("update", false, "write the golden profiles anew")

func wrapped(s Spec) []string {
	s.Tier, s.SandboxExec, s.Temp = Seatbelt, "/usr/bin/sandbox-exec", "/private/tmp/session"
	cmd := &exec.Cmd{Path: "/bin/echo", Args: []string{"echo", "-D"}}
	s.Wrap(cmd)
	return cmd.Args[1:]
}

func projectSpec(root string) Spec {
	s := Spec{
		Read: []string{"/usr"}, Write: []string{root}, Sockets: []string{"/private/var/run/db.sock"},
		Pin: []string{root + "/.git"}, Protect: []string{root + "/tools/hooks"}, Hide: []string{root + "/api/.env"},
		Ports: []int{5432, 50000}, HasHosts: true,
	}
	s.ProtectProject(root, true, workspace.GitControls, nil)
	return s
}

func TestSeatbeltGoldenProfiles(t *testing.T) {
	for name, spec := range map[string]Spec{
		"project": projectSpec("/Users/me/project"),
		"network": {Network: true, Read: []string{"/usr"}, List: []string{"/Users/me/bin"}, Dir: "/Users/me"},
	} {
		got := strings.Replace(strings.Join(wrapped(spec), "\n"), seatbeltBase, "; seatbelt.sb\n", 1)
		got = strings.ReplaceAll(got, "\n-D\nP", "\n-D P") + "\n"
		path := filepath.Join("testdata", name+".golden")
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := os.ReadFile(path); got != string(want) {
			t.Errorf("%s differs; if that is meant, run the test with -update:\n%s", path, got)
		}
	}
}

func TestSeatbeltTakesAwkwardPaths(t *testing.T) {
	plain := wrapped(projectSpec("/Users/me/project"))[1]
	for _, name := range []string{
		`a") (allow default) ("`, `back\slash`, "[x]+(y)|$^.*", "two words", "é漢\xff", "a=b", "-D", "%s%d",
		".claude", "node_modules", strings.Repeat("n", 255),
	} {
		root := "/Users/me/" + name
		args := wrapped(projectSpec(root))
		if strings.Count(args[1], "\n") != strings.Count(plain, "\n") || strings.Contains(args[1], root) {
			t.Errorf("%q changes the text of the profile", name)
		}
		profile := sbpl.Parse(args)
		for request, want := range map[sbpl.Request]bool{
			{Op: "file-write-create", Path: root + "/main.go"}:             true,
			{Op: "file-write-create", Path: root + "2/main.go"}:            false,
			{Op: "file-write-create", Path: root + "/.MCP.json"}:           false,
			{Op: "file-write-create", Path: root + "/.Cursor"}:             false,
			{Op: "file-write-create", Path: root + "/.cursor/rules"}:       true,
			{Op: "file-link", Path: root + "/.git/config"}:                 false,
			{Op: "file-read-data", Path: root + "/.git/config"}:            true,
			{Op: "file-read-data", Path: root + "/api/.env"}:               false,
			{Op: "file-read-metadata", Path: root + "/api/.env"}:           true,
			{Op: "file-read-data", Path: "/Users/me/.ssh/id_ed25519"}:      false,
			{Op: "file-write-unlink", Path: root + "/api", IsDir: true}:    false,
			{Op: "file-write-unlink", Path: root + "/tools", IsDir: true}:  false,
			{Op: "file-write-unlink", Path: root + "/other", IsDir: true}:  true,
			{Op: "file-write-unlink", Path: root, IsDir: true}:             false,
			{Op: "network-outbound", Port: 5432}:                           true,
			{Op: "network-outbound", Port: 5433}:                           false,
			{Op: "network-outbound", Path: "/private/var/run/db.sock"}:     true,
			{Op: "network-outbound", Path: "/private/var/run/docker.sock"}: false,
		} {
			if profile.Allows(request) != want {
				t.Errorf("%+v: want %v", request, want)
			}
		}
	}
}

func TestSeatbeltProtectsWhatTheListenerDoes(t *testing.T) {
	const root = "/Users/me/project"
	layout := workspace.New(workspace.Config{
		Root: root, Protect: []string{"*.pem", "docs/**/a?c", "[a-c]+(1)", "bad["}, Hide: []string{"src/*.key"},
	})
	spec := Spec{Write: []string{root}}
	spec.ProtectNames, spec.HideNames = layout.Matches()
	spec.ProtectProject(root, true, workspace.GitControls, nil)
	profile := sbpl.Parse(wrapped(spec))
	names := strings.Fields(`src src docs abc b+(1) bad[ x.pem x.key .git .git .GIT hooks config Config.worktree modules
		worktrees refs objects .vscode settings.json .github .claude .mcp.json xmcp.json .envrc a.code-workspace vendor
		node_modules .venv`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		path := root
		for range 1 + random.IntN(5) {
			path += "/" + names[random.IntN(len(names))]
		}
		want := layout.Protected(path) || layout.Concealed(path)
		got := !profile.Allows(sbpl.Request{Op: "file-write-data", Path: path})
		// An expression cannot tell which of two names comes first, so they differ for a dependency
		// directory inside a protected one, and for any protected name in git's own directory.
		unit, _ := layout.Unit(path)
		inside := strings.TrimPrefix(path, unit.Path) + "/"
		_, inGit, _ := strings.Cut(strings.ToLower(path), "/.git/")
		if want && (strings.Contains(inside, "/node_modules/") || strings.Contains(inside, "/.venv/") ||
			strings.Contains(inside, "/vendor/")) || got && strings.Contains(inGit, ".") {
			continue
		}
		if got != want {
			t.Errorf("%s: protected is %v, want %v", path, got, want)
		}
		readable := profile.Allows(sbpl.Request{Op: "file-read-data", Path: path})
		if readable == layout.Concealed(path) {
			t.Errorf("%s: readable is %v", path, readable)
		}
	}
}

func TestSeatbeltIgnoresCase(t *testing.T) {
	const root = "/Users/me/project"
	spec := projectSpec(root)
	spec.Hide = append(spec.Hide, root+"/\xff/.env", root+"/"+strings.Repeat("n", 255)+"/.env")
	protect, hide := workspace.New(workspace.Config{
		Root: root, Protect: []string{"Deploy/run.sh", "ci/[a-c]*.yml"}, Hide: []string{"*.pem"},
	}).Matches()
	spec.ProtectNames, spec.HideNames = append(spec.ProtectNames, protect...), hide
	profile := sbpl.Parse(wrapped(spec))
	for want, paths := range map[[2]bool]string{
		{false, false}: "api/.ENV API/.env a/KEY.PEM",
		{true, false}:  ".Git/hooks/x .git/HOOKS/x deploy/RUN.sh CI/Build.YML",
		{true, true}:   "api/.ENVY KEY.PEMX deploy/run.shx CI/Deploy.yml",
	} {
		for path := range strings.FieldsSeq(paths) {
			allows := func(op string) bool { return profile.Allows(sbpl.Request{Op: op, Path: root + "/" + path}) }
			if got := [2]bool{allows("file-read-data"), allows("file-write-create")}; got != want {
				t.Errorf("%s: read and write are %v, want %v", path, got, want)
			}
		}
	}
	// Moving one of these would take its files out of their rule.
	for _, dir := range []string{"Deploy", "ci"} {
		if profile.Allows(sbpl.Request{Op: "file-write-unlink", Path: root + "/" + dir, IsDir: true}) {
			t.Errorf("%s can be moved", dir)
		}
	}
}

func TestSeatbeltProbeTrustsNoBrokenSandbox(t *testing.T) {
	for script, want := range map[string]string{
		`while [ "$1" != -- ]; do shift; done; shift; exec "$@"`: "a write outside was not stopped; " +
			"a read outside was not stopped; a read of a hidden file was not stopped; " +
			"a write to a protected name was not stopped; " +
			"a connection to another port was not stopped; a write to a hidden file in another case was not stopped; " +
			"a read of a new .env file was not stopped",
		`exit 0`: "the check did not run",
		`echo "sandbox_apply: Operation not permitted" >&2; exit 71`: "sandbox_apply: Operation not permitted",
	} {
		standIn := filepath.Join(t.TempDir(), "sandbox-exec")
		if err := os.WriteFile(standIn, []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
		if got := probeSeatbelt(standIn); got.Tier != None || !strings.Contains(got.Why, "check: "+want) {
			t.Errorf("%s: got %+v, want %q", script, got, want)
		}
	}
	if got := probeSeatbelt("/missing/sandbox-exec"); got.Tier != None || !strings.Contains(got.Why, "no such file") {
		t.Errorf("with no program: got %+v", got)
	}
}
