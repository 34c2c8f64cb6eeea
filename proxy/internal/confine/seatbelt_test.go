package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
)

func TestLauncherWithoutListenerHasOnlyRegistries(t *testing.T) {
	dir := t.TempDir()
	npmrc := filepath.Join(dir, "npmrc")
	const settings = "registry=https://npm.example.test/\r\n//npm.example.test/:_authToken=s3cret\r\n" +
		"proxy=http://me:s3cret@proxy.example.test\r\n"
	if err := os.WriteFile(npmrc, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(dir+"/tmp", 0o700); err != nil {
		t.Fatal(err)
	}
	s := &server{spec: sandbox.Spec{Tier: sandbox.Seatbelt, Temp: dir}}
	cmd := &exec.Cmd{Args: []string{"npx", "server"}, Dir: dir}
	l, err := s.newLauncher(cmd, map[string]string{"npm_config_userconfig": npmrc}, dir)
	if err != nil {
		t.Fatal(err)
	}
	grants := l.grants(hostfilter.Grants{})
	if !grants.Allows("npm.example.test", 443) || grants.Allows("other.example.test", 443) {
		t.Errorf("got %+v", grants)
	}
	if got, _ := os.ReadFile(l.settings); strings.TrimSpace(string(got)) != "registry=https://npm.example.test/" {
		t.Errorf("the server can read %q", got)
	}
}
