// Package lazyre compiles a fixed pattern when it is first used. A pattern that
// is compiled at init delays every start of the program, and of each helper.
package lazyre

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// A Regexp returns the compiled pattern. It is safe for concurrent use.
type Regexp func() *regexp.Regexp

var inTest = len(os.Args) > 0 && strings.HasSuffix(strings.TrimSuffix(os.Args[0], ".exe"), ".test")

// New is a deferred [regexp.MustCompile]. A test binary compiles at once, so
// that a wrong pattern cannot wait for a user to find it.
func New(pattern string) Regexp {
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if inTest {
		re()
	}
	return re
}
