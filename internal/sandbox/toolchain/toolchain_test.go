//go:build unix

package toolchain

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// account makes a home directory with a project in it. In the script, "put FILE [TEXT]" writes a program.
func account(t *testing.T, script string) (home string) {
	t.Helper()
	home = workspace.Resolve(t.TempDir())
	cmd := exec.Command("sh", "-ec", `put() { mkdir -p "$(dirname $1)"; printf "${2-}" > $1; chmod +x $1; }; `+
		`mkdir project; `+script)
	cmd.Dir = home
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range append([]string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GOPATH", "GOMODCACHE",
		"GOFLAGS"}, homeVariables...) {
		t.Setenv(name, "")
	}
	t.Setenv("HOME", home)
	return home
}

func TestGrants(t *testing.T) {
	for _, c := range []struct{ name, script, path, open, closed string }{
		{
			name: "cargo", script: "put .cargo/bin/cargo; put .cargo/config.toml; put .cargo/credentials.toml",
			path: "~/.cargo/bin", open: ".cargo/bin/cargo .cargo/config.toml", closed: ".cargo/credentials.toml",
		},
		{
			name: "beside credentials", script: "put .docker/bin/docker; put .local/bin/x; put .local/lib/a; " +
				"put .local/share/keyrings/a; put .local/pyvenv.cfg",
			path: "~/.docker/bin:~/.local/bin:~", open: ".docker/bin/docker .local/lib/a",
			closed: ".docker/config.json .local/share/keyrings/a .ssh/key",
		},
		{
			name: "version manager", script: "put .pyenv/shims/python; put .pyenv/versions/3/bin/python",
			path: "~/.pyenv/shims", open: ".pyenv/versions/3/bin/python",
		},
		{
			name: "link in a directory that is granted already",
			script: "put .nvm/bin/node; put .nvm/more/a; put tool/bin/x; put tool/lib/a; " +
				"ln -s ../../tool/bin/x .nvm/more/x",
			path: "~/.nvm/bin:~/.nvm/more", open: "tool/bin/x tool/lib/a", closed: "tool/token",
		},
		{
			name: "link into a Node package",
			script: "put t/node_modules/a/bin/a; put t/node_modules/b/b.js; put t/.env; " +
				"mkdir bin; ln -s ../t/node_modules/a/bin/a bin",
			path: "~/bin", open: "t/node_modules/b/b.js", closed: "t/.env",
		},
		{
			name: "git", script: `put .gitconfig '[include]\npath = more'; put more; put .config/git/ignore; ` +
				`put .config/git/credentials`,
			open: ".gitconfig more .config/git/ignore", closed: ".config/git/credentials .git-credentials",
		},
		{
			name: "links by way of the workspace",
			script: "put .ssh/key; mkdir bin; ln -s ../project/x bin/x; ln -s ../.ssh/key project/x; " +
				"ln -s ../.ssh project/bin; ln -s project/bin tools",
			path: "~/bin:~/project/bin:~/tools", closed: ".ssh/key",
		},
		{
			name: "git config in the workspace",
			script: `put .ssh/key; put project/gitconfig '[include]\npath = ~/.ssh/key'; ` +
				`ln -s project/gitconfig .gitconfig`,
			closed: ".ssh/key",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			home := account(t, c.script)
			t.Setenv("PATH", strings.ReplaceAll(c.path, "~", home))
			grants := Grants(home + "/project")
			for want, names := range map[bool]string{true: c.open, false: c.closed} {
				for name := range strings.FieldsSeq(names) {
					if workspace.WithinAny(grants, home+"/"+name) != want {
						t.Errorf("%s granted: %v, by %q", name, !want, grants)
					}
				}
			}
		})
	}
}

func TestEnv(t *testing.T) {
	home := account(t, `mkdir -p work/pkg/mod; for d in .config "Library/Application Support"; `+
		`do mkdir -p "$d/go"; echo "GOPATH=$(pwd -P)/work" > "$d/go/env"; done`)
	t.Setenv("API_TOKEN", "hunter2")
	t.Setenv("HTTPS_PROXY", "http://user:hunter2@proxy.test")
	env := Setting{Temp: "/scratch", Cache: home + "/cache"}.Env()
	for name, want := range map[string]string{
		"API_TOKEN": "", "HTTPS_PROXY": "", "GOMODCACHE": home + "/work/pkg/mod",
		"JAVA_TOOL_OPTIONS": `-Djava.io.tmpdir="/scratch"`,
	} {
		if env[name] != want {
			t.Errorf("%s is %q, want %q", name, env[name], want)
		}
	}
}

func TestGoUsesTheUsersModulesUnlessItsProxyIsInReach(t *testing.T) {
	home := account(t, "mkdir -p go/pkg/mod")
	const proxy = "https://modules.example.test:8443/go,direct"
	t.Setenv("GOPROXY", proxy)
	for listed, want := range map[string]string{
		"modules.example.test": proxy, "other.example.test": "file://" + home + "/go/pkg/mod/cache/download," + proxy,
	} {
		reaches := func(host string, port int) bool { return host == listed && port == 8443 }
		if got := (Setting{Cache: home + "/cache", Network: true, Reaches: reaches}).Env()["GOPROXY"]; got != want {
			t.Errorf("with %s, got %q, want %q", listed, got, want)
		}
	}
}

func TestWithoutTokens(t *testing.T) {
	for settings, want := range map[string]string{
		"\ufeffregistry=https://a.test/\r\n//a.test/:_authToken=x\r\notp=1\r\n" +
			"@b:registry=https://me:x@b.test/": "registry=https://a.test/\n",
		"registry=https://a.test/x7Kq2mZp9Lw4Vt8b/team/npm/\n" +
			"url=https://b.test/npm-all-releases/\n": "url=https://b.test/npm-all-releases/\n",
		"registry=https://a.test/\r_authToken=x\r": "registry=https://a.test/\n",
		"[global]\nindex-url = https://a.test/simple?key=x\n" +
			"trusted-host = a.test\n": "[global]\ntrusted-host = a.test\n",
		"extra-index-url = [\n'https://me:x@b.test',\n]\n[[index]]\nurl = 'https://a.test'\n" +
			"default = true\n": "[[index]]\nurl = 'https://a.test'\ndefault = true\n",
	} {
		if got := string(WithoutTokens([]byte(settings))); got != want {
			t.Errorf("%q: got %q, want %q", settings, got, want)
		}
	}
}
