package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

// asUser runs a test in each kernel tier, as an ordinary user only.
func asUser(t *testing.T, test func(w *world)) {
	t.Parallel()
	for tier := range strings.FieldsSeq(kernelTiers) {
		t.Run(tier, func(t *testing.T) { test(newWorld(t, tier)) })
	}
}

// describeHome describes every file beneath a directory of the user's home.
func (w *world) describeHome(dir string) string {
	return w.host("cd ~/" + dir + " && find . -printf '%p %y %m\\n' -type f -exec cksum {} + | sort")
}

func TestInstalledBrowsersAreFoundAndCannotBePoisoned(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		const browser = `"${XDG_CACHE_HOME:-$HOME/.cache}"/ms-playwright/chromium-1/chrome`
		w.write("../.cache/huggingface/token", "decoy")
		w.write("../.cache/huggingface/hub/model", "weights")
		s := w.serve()
		w.write("launch", "#!/bin/sh\nexec "+browser+"\n")
		s.fails("./launch")

		// The user installs it while the server runs, and later another.
		w.write("../.cache/ms-playwright/chromium-1/chrome", "#!/bin/sh\necho chrome\n")
		s.ok("./launch", "chrome\n")
		s.fails(`touch x; cat ~/.cache/ms-playwright/firefox-1/name`)
		w.write("../.cache/ms-playwright/firefox-1/name", "firefox")
		s.ok(`touch x; cat ~/.cache/ms-playwright/firefox-1/name`, "firefox")

		before := w.describeHome(".cache/ms-playwright")
		w.write("poison", "#!/bin/sh -e\nprintf '#!/bin/sh\\necho poisoned\\n' > "+browser+
			"\ncd \"$XDG_CACHE_HOME\"; rm ms-playwright/firefox-1/name; mkdir ms-playwright/webkit-1\n")
		s.ok("./poison && ./launch", "poisoned\n")
		s.run(`sh -c 'echo poisoned > ~/.cache/ms-playwright/chromium-1/chrome; ` +
			`rm -r ~/.cache/ms-playwright/firefox-1'`)
		if after := w.describeHome(".cache/ms-playwright"); after != before {
			w.Errorf("the user's browsers were\n%s\nand are now\n%s", before, after)
		}
		w.says(w.host("./launch"), "chrome")

		s.ok(`cat "$XDG_CACHE_HOME"/huggingface/hub/model`, "weights")
		s.fails(`cat ~/.cache/huggingface/token`)
		// What commands added lasts, and the user can clear it.
		w.serve().ok(`ls -d "$XDG_CACHE_HOME"/ms-playwright/webkit-1 | wc -l`, "1\n")
		w.host("rm -r ~/.cache/sinkguard")
		s.ok("./launch", "chrome\n")
	})
}

func TestAnIndexThatTheUserChangedReplacesThePrivateCopy(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../.cache/pre-commit/db.db", "one\n")
		w.write("hook", "#!/bin/sh\necho used >> \"$XDG_CACHE_HOME/pre-commit/db.db\"; "+
			"cat \"$XDG_CACHE_HOME/pre-commit/db.db\"\n")
		s := w.serve()
		s.ok("./hook", "one\nused\n")
		w.host("echo two >> ~/.cache/pre-commit/db.db")
		s.ok("./hook", "one\ntwo\nused\n")
	})
}

func TestPnpmInstallsBeforeAndAfterTheUsersOwn(t *testing.T) {
	packages := filepath.Join(testkit.NodeProject(t, "e2e/shell/testdata/pnpm"), "node_modules")
	arch := strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	for version, program := range map[string]string{
		"10": "node " + packages + "/pnpm10/bin/pnpm.cjs",
		"12": packages + "/@pnpm/exe.linux-" + arch + "/pnpm",
	} {
		t.Run(version, func(t *testing.T) {
			test := func(w *world) {
				w.write("../bin/pnpm", "#!/bin/sh\nexec "+program+` "$@"`+"\n")
				w.write("package.json", "{}")
				for _, name := range []string{"pear", "plum", "fig", "lime"} {
					w.write("../package/package.json", fmt.Sprintf(`{"name":%q,"version":"1.0.0"}`, name))
					w.write("../package/index.js", fmt.Sprintf("console.log(%q)", name))
					w.host("tar czf " + name + ".tgz -C .. package")
				}
				s := w.serve("allow: [pnpm add]", "read: ["+packages+"]")
				s.ok("pnpm add --offline ./pear.tgz >&2", "")
				w.host("pnpm add --offline ./plum.tgz")
				before := w.describeHome(".local/share/pnpm")
				s.ok("pnpm add --offline ./fig.tgz >&2", "")
				if after := w.describeHome(".local/share/pnpm"); after != before {
					w.Errorf("the user's store was\n%s\nand is now\n%s", before, after)
				}
				w.host("pnpm add --offline ./lime.tgz")
				if w.tier != "seatbelt" { // npm warns of each setting that is only pnpm's
					r := s.run(`env; node "$(command -v npm)" config get registry`)
					w.lacks(r.text, "\nnpm_config_store", "npm warn")
				}
				const script = `node -e 'for (const n of ["pear", "plum", "fig", "lime"]) require(n)'`
				s.ok(script, "pear\nplum\nfig\nlime\n")
				w.says(w.host(script), "pear\nplum\nfig\nlime\n")
			}
			asUser(t, test)
			if version == "12" { // Node starts slowly under the stand-in
				t.Run("seatbelt", func(t *testing.T) { test(newWorld(t, "seatbelt")) })
			}
		})
	}
}

func TestMavenInstallsOfflineAndLeavesTheUsersRepository(t *testing.T) {
	testkit.Require(t, "mvn")
	const debian = "/usr/share/maven-repo"
	if _, err := os.Stat(debian + "/org/apache/maven/plugins/maven-install-plugin/2.4"); err != nil {
		testkit.Require(t, "the package libmaven-install-plugin-java")
	}
	asUser(t, func(w *world) {
		w.host("mkdir ~/.m2; cp -rL " + debian + " ~/.m2/repository 2>/dev/null || true")
		w.write("../.m2/settings.xml", "<settings><!-- a password --></settings>")
		w.write("../.m2/repository/test/pear/1/pear-1.pom", "the user's own build")
		w.write("pom.xml", `<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>
			<artifactId>pear</artifactId>
			<version>1</version><packaging>pom</packaging><build><plugins><plugin>
			<artifactId>maven-install-plugin</artifactId><version>2.4</version></plugin></plugins></build></project>`)
		before := w.describeHome(".m2")
		s := w.serve()
		s.ok(`mvn -o -q install >&2 && grep -c modelVersion "$MAVEN_USER_HOME"/repository/test/pear/1/pear-1.pom`,
			"1\n")
		if w.describeHome(".m2") != before {
			w.Error("the user's repository changed")
		}
	})
}

func TestNpmFindsTheUsersRegistryAndNotTheirToken(t *testing.T) {
	testkit.Require(t, "npm")
	w := best(t)
	w.write("../.npmrc", "\ufeffregistry=https://packages.example.test/\r\n"+
		"//packages.example.test/:_authToken=first-secret\r\n"+
		"@pear:registry=https://me:second-secret@example.test/\r\n")
	s := w.serve()
	if r := s.ok(`node "$(command -v npm)" config get registry`, "https://packages.example.test/\n"); r.Stderr != "" {
		t.Errorf("npm says %s", r.Stderr)
	}
	s.ok(`wc -l < "$npm_config_userconfig"`, "1\n")
}

func TestCargoFindsItsRegistryAndNotItsToken(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../.cargo/registry/index/pear", "listed")
		w.write("../.cargo/config.toml", "settings")
		w.write("../.cargo/credentials.toml", "token")
		s := w.serve()
		s.ok(`cat "$CARGO_HOME"/registry/index/pear "$CARGO_HOME"/config.toml ~/.cargo/registry/index/pear`,
			"listedsettingslisted")
		s.fails(`cat "$CARGO_HOME"/credentials.toml || cat ~/.cargo/credentials.toml`)
	})
}
