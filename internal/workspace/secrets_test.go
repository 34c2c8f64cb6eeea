//go:build unix

package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestHoldsSecrets(t *testing.T) {
	for want, names := range map[bool]string{
		true: `.env .env.local a/prod.env .env~ .envrc .env-old .#.env.swp .dev.vars .npmrc web/.mcp.json
			.git/config .git/modules/lib/config`,
		false: ".env.example example.env .environment env.go app.env.ts config package.json",
	} {
		for name := range strings.FieldsSeq(names) {
			if HoldsSecrets(name) != want {
				t.Errorf("%s: want %t", name, want)
			}
		}
	}
}

func TestOnlyAGrantThatNamesASecretOpensIt(t *testing.T) {
	top := Resolve(t.TempDir())
	want := map[string]Access{
		"app/.env": Protected, "app/.env.local": Writable, "app/api/.env": Hidden,
		"nvm/.npmrc": Hidden, "nvm/v1/etc/npmrc": Hidden, "nvm/tool/.env": Hidden, "nvm/named/.npmrc": Readable,
		"nvm/.condarc": Hidden, "nvm/plain/.env": Readable, "scratch/.npmrc": Writable,
		"shared/a/.netrc": Hidden, "shared/node_modules/a/.npmrc": Writable,
	}
	for name := range want {
		path, content, mode := filepath.Join(top, name), "a=1\n", os.FileMode(0o644)
		if strings.HasSuffix(name, "etc/npmrc") {
			content = "_authToken=x\n"
		} else if strings.Contains(name, "tool") {
			mode = 0o600
		}
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(content), mode) != nil {
			t.Fatal("cannot write", path)
		}
	}
	l := New(Config{
		Root: top + "/app", Read: []string{".env", "api", "../nvm", "../nvm/named/.npmrc"},
		Write: []string{".env.local", "../scratch", "../shared"}, Shared: []string{"../shared"},
	})
	found := l.Credentials([]string{top + "/nvm"})
	for name, access := range want {
		path := filepath.Join(top, name)
		if got := l.Access(path); got != access {
			t.Errorf("%s: got %v, want %v", name, got, access)
		}
		// The kernel must let conda read its config.
		if strings.HasPrefix(name, "nvm") && slices.Contains(found, path) != (access == Hidden &&
			!IsCondaConfig(name)) {
			t.Errorf("%s: found are %q", name, found)
		}
	}
}
