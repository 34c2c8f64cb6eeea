// Package ancestry tells whether this process descends from a running sinkguard.
//
// It is a hurdle for where there is no sandbox, and not a boundary: a process
// can leave its family, and on Windows the parents are not looked at.
package ancestry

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
