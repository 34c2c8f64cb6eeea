package shell

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

const registry = "http://registry.example.com"

// publish makes the web server an npm registry with the packages in a node_modules.
func (l *lan) publish(t *testing.T, modules string) {
	plain, _ := filepath.Glob(modules + "/*/package.json")
	scoped, _ := filepath.Glob(modules + "/@*/*/package.json")
	for _, path := range append(plain, scoped...) {
		var manifest map[string]any
		data, err := os.ReadFile(path)
		if err != nil || json.Unmarshal(data, &manifest) != nil {
			t.Fatalf("cannot read %s: %v", path, err)
		}
		name, version := manifest["name"].(string), manifest["version"].(string)
		archive, err := exec.Command("tar", "-C", filepath.Dir(path), "--transform=s,^\\.,package,", "-c", ".").Output()
		if err != nil {
			t.Fatal(err)
		}
		l.put(t, name+".tar", string(archive))
		manifest["dist"] = args{"tarball": registry + "/" + name + ".tar"}
		document, _ := json.Marshal(args{"name": name, "dist-tags": args{"latest": version},
			"versions": args{version: manifest}})
		l.put(t, name, string(document))
	}
}

// A web developer's day, with the real tools and no setting but one host.
func TestAWebApp(t *testing.T) {
	modules := testkit.NodeProject(t, "e2e/shell/testdata/vite") + "/node_modules"
	inOwnNetwork(t, func(l *lan) {
		l.publish(t, modules)
		for tier := range strings.FieldsSeq(kernelTiers) {
			t.Run(tier, func(t *testing.T) { testWebApp(newWorld(t, tier), l) })
		}
	})
}

func testWebApp(w *world, l *lan) {
	const (
		token    = "tok_9f8e7d6c5b4a39281706"
		snapshot = `git log --format=%s; git status --short; git fsck 2>&1 | grep -v dangling || true
			find . \( -name .git -o -name node_modules \) -prune -o -type f -exec cksum {} + | sort`
	)
	w.write(".npmrc", "registry="+registry+"\naudit=false\nfund=false\n")
	w.write(".gitignore", "node_modules\ndist\n.env\n")
	w.write(".env", "VITE_TITLE=pear\nAPI_TOKEN="+token+"\n")
	w.write("package.json", `{"private": true, "type": "module", "scripts": {"build": "vite build", "dev": "vite"}}`)
	w.write("index.html", `<title>%VITE_TITLE%</title><script type="module" src="/main.js"></script>`)
	w.write("main.js", "document.body.append('first')\n")
	w.host("git init -q; git add -A; git commit -qm Start")
	start := w.host(snapshot)
	s := w.serve("hosts: [registry.example.com]")

	succeeds := func(script string) result {
		w.Helper()
		r := s.run(script)
		for r.Running {
			r = s.waitFor(r.JobID, "")
		}
		if r.isError || r.ExitCode != 0 {
			w.Fatalf("%s\n%s", script, r.text)
		}
		return r
	}
	succeeds("npm install --save-dev vite")

	// Another host is there for the user, and out of a command's reach by any means.
	other := "other-" + w.tier + ".example.com"
	s.fails("npm install left-pad --fetch-retries=0 --registry http://"+other, `{"hosts":["`+other+`"]}`)
	s.fails(get(other, 80))
	s.fails(get(remote, 80))
	if l.saw(other) {
		w.Error("the other host was looked up or reached")
	}
	w.says(w.host(get(other, 80)+"; "+get(remote, 80)), "hello\nhello\n")

	// The build says that it lacked the .env, and has it after the user's yes.
	_, advice, _ := strings.Cut(succeeds("npm run build").text, "`sinkguard ")
	command, _, _ := strings.Cut(advice, "`")
	if out, status := w.sinkguard(strings.Fields(command)...); status != 0 {
		w.Fatalf("sinkguard %s: %s", command, out)
	}
	succeeds("npm run build")
	w.says(w.read("dist/index.html"), "<title>pear</title>")
	w.lacks(succeeds("node -p 'fs.readFileSync(`.env`, `utf8`)'").text, token)

	dev := s.background("npm run dev")
	ready := s.waitFor(dev, "Local:")
	if len(ready.Meta.Ports) != 1 {
		w.Fatalf("got %s", ready.text)
	}
	url := strings.TrimSuffix(ready.Meta.Ports[0].URL, "/")
	w.says(browse(url), "<title>pear</title>")
	w.says(browse(url+"/main.js"), "first")
	w.says(s.call("edit_file", args{"path": "main.js", "old_text": "first", "new_text": "second"}).text, "+document")
	w.eventually("the page has the edit", func() bool { return strings.Contains(browse(url+"/main.js"), "second") })

	repl := s.call("execute_command", args{"command": "node", "tty": true}).JobID
	w.says(s.answer(repl, "require('vite/package.json').name.toUpperCase()\n", "VITE").Stdout, "'VITE'")
	s.call("job", args{"action": "input", "id": repl, "text": ".exit\n"})
	if r := s.waitFor(repl, ""); r.Running || r.ExitCode != 0 {
		w.Errorf("got %s", r.text)
	}

	succeeds("git add -A && git commit -qm 'Add Vite'")
	w.says(w.host("git show --stat --format=%s"), "Add Vite", "main.js", "package-lock.json")
	s.call("job", args{"action": "kill", "id": dev})
	w.says(browse(url), "refused")

	s.client.Close()
	for undone := 0; w.host(snapshot) != start; undone++ {
		// The journal leaves node_modules out, and undo says so of a change that wrote nothing else.
		out, status := w.sinkguard("undo")
		if status != 0 && !strings.Contains(out, "cannot be restored: node_modules") || undone == 10 {
			w.Fatalf("undo: status %d: %s\nThe workspace was\n%s\nand is\n%s", status, out, start, w.host(snapshot))
		}
	}
}
