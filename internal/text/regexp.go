package text

import (
	"os"
	"regexp"
	"strings"
	"sync"
)

// A Regexp returns the compiled pattern. It is safe for concurrent use.
type Regexp func() *regexp.Regexp

var inTest = len(os.Args) > 0 && strings.HasSuffix(strings.TrimSuffix(os.Args[0], ".exe"), ".test")

// LazyRegexp is a deferred [regexp.MustCompile]. A pattern compiled at init
// delays every start of the program. A test binary compiles at once, so that a
// wrong pattern cannot wait for a user to find it.
func LazyRegexp(pattern string) Regexp {
	re := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
	if inTest {
		re()
	}
	return re
}
