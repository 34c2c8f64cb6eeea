//go:build unix

package confine

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
)

// seatbeltLauncher starts no program. It gives the launcher settings by a variable.
func seatbeltLauncher(t *testing.T, program, variable, settings string) (*launcher, map[string]string) {
	dir := t.TempDir()
	env := map[string]string{variable: filepath.Join(dir, "settings")}
	err := errors.Join(os.WriteFile(env[variable], []byte(settings), 0o600), os.Mkdir(dir+"/tmp", 0o700))
	if err != nil {
		t.Fatal(err)
	}
	s := &server{spec: sandbox.Spec{Support: sandbox.Support{Tier: sandbox.Seatbelt}, Temp: dir}}
	l, err := s.newLauncher(&exec.Cmd{Args: []string{program, "server"}, Dir: dir}, env, dir)
	if err != nil {
		t.Fatal(err)
	}
	return l, env
}

func TestLauncherWithoutListenerHasOnlyRegistries(t *testing.T) {
	const index = `index-url = "https://index.example.test/"`
	const secret = "https-proxy = 'http://me:s3cret@proxy.example.test'"
	l, _ := seatbeltLauncher(t, "uvx", "UV_CONFIG_FILE", index+"\r\n"+secret+"\r\n")
	grants := l.grants(hostfilter.Grants{})
	if !grants.Allows("index.example.test", 443) || grants.Allows("other.example.test", 443) {
		t.Errorf("got %+v", grants)
	}
	if got, _ := os.ReadFile(l.settings); strings.TrimSpace(string(got)) != index {
		t.Errorf("the server can read %q", got)
	}
}

func TestNpxWithoutListenerDownloadsUntilItsShellRuns(t *testing.T) {
	l, env := seatbeltLauncher(t, "npx", "npm_config_userconfig", "//npm.example.test/:_authToken=s3cret\n")
	if !l.grants(hostfilter.Grants{}).Allows("npm.example.test", 443) {
		t.Error("it cannot download")
	}
	out, err := exec.Command(env["npm_config_script_shell"], "-c", `cat "$0"; echo back > "$0"`, l.settings).Output()
	if err != nil || len(out) > 0 || l.grants(hostfilter.Grants{}).Allows("npm.example.test", 443) {
		t.Errorf("package code read %q (%v), and has %+v", out, err, l.grants(hostfilter.Grants{}))
	}
}
