package git_test

import (
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

func TestUsesSSH(t *testing.T) {
	settings, _ := git.ParseConfig([]byte(`[remote "origin"]
url = git@example.test:a/b.git
[remote "web"]
url = https://example.test/a/b
[url "ssh://git@corp.test/"]
insteadOf = https://corp.test/`))
	for command, want := range map[string]bool{
		"git pull": true, "git fetch --all": true, "git fetch origin a:b": true, "git clone host:/srv/a": true,
		"git clone https://corp.test/a": true, "git fetch web a:b": false, "git clone https://example.test/a": false,
		"git clone ../a": false, "git ls-remote file:///a": false, "git clone --filter=blob:none host:a": true,
	} {
		if got := git.UsesSSH(settings, strings.Fields(command)); got != want {
			t.Errorf("%s: got %v", command, got)
		}
	}
}
