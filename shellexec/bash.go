package shellexec

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/sandbox/toolchain"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

var errNoBash = errors.New("the shell tool runs commands with bash, and there is no bash on PATH outside the " +
	"workspace; install bash, or add its directory to PATH")

// findBash returns the first bash on PATH that commands cannot replace, or "".
func (s *resolvedConfig) findBash() string {
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), toolchain.DefaultPath)) {
		path := worker.LookPath("bash", dir, "")
		if path != "" && !s.insideGrant(workspace.Resolve(dir)) && !s.insideGrant(workspace.Resolve(path)) {
			return path
		}
	}
	return ""
}

// askBash runs bash outside the sandbox, with options under which it runs no script.
func askBash(ctx context.Context, bash, stdin string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, bash, args...)
	cmd.Dir, cmd.Stdin = "/", strings.NewReader(stdin)
	cmd.Env = []string{"LC_ALL=C", "PATH=" + toolchain.DefaultPath}
	return cmd.Output()
}

// bashAccepts reports whether script is valid bash. It may turn extglob on before it needs it.
func bashAccepts(ctx context.Context, bash, script string) bool {
	_, err := askBash(ctx, bash, script, "-O", "extglob", "-n")
	return err == nil
}

var versionBelow4 = text.LazyRegexp(`^.*version ([0-3]\.\d+)`)

// oldBashVersion returns bash's version if that is below 4, and else "".
func oldBashVersion(bash string) string {
	out, _ := askBash(context.Background(), bash, "", "--version") // a bash that fails shows at the first call
	if match := versionBelow4().FindSubmatch(out); match != nil {
		return string(match[1])
	}
	return ""
}
