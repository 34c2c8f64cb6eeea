package wrap

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/text"
)

// goRunDir matches where "go run" leaves a program: in its work directory, or
// in the build cache.
var goRunDir = text.LazyRegexp(`/go-build\d+/b\d+/exe$|/[0-9a-f]{64}-d$`)

// selfPath returns the absolute path by which this program was started. A
// symbolic link is kept: a package manager's link outlives the version that it
// points to.
func selfPath() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("cannot find the path of sinkguard itself: %w", err)
	}
	if goRunDir().MatchString(filepath.ToSlash(filepath.Dir(path))) {
		return "", fmt.Errorf(`%s is a temporary build that clients would soon not find; use "go install `+
			`./cmd/sinkguard" and run that`, path)
	}
	started, err := exec.LookPath(os.Args[0])
	if err == nil {
		started, err = filepath.Abs(started)
	}
	if err == nil && sameFile(started, path) {
		return started, nil
	}
	return path, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
