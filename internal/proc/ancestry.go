package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxDepth ends the walk should reused process ids form a circle.
const maxDepth = 256

// UnderSinkguard reports whether an ancestor of this process is a sinkguard
// that serves a client, or one of the helpers that run commands for it.
func UnderSinkguard() bool {
	for pid, depth := os.Getppid(), 0; pid > 0 && depth < maxDepth; depth++ {
		var argv []string
		if pid, argv = describe(pid); isSinkguard(argv) {
			return true
		}
	}
	return false
}

func isSinkguard(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	if strings.HasPrefix(argv[0], "sinkguard-") { // a helper's role
		return true
	}
	name := filepath.Base(argv[0])
	return (name == "sinkguard" || name == filepath.Base(os.Args[0])) &&
		(slices.Contains(argv[1:], "serve") || slices.Contains(argv[1:], "proxy"))
}
