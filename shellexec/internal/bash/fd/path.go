//go:build unix

package fd

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/sinkguard/sinkguard/internal/text"
)

var (
	standard   = map[string]int{"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}
	descriptor = text.LazyRegexp(`^/(?:dev|proc/(?:self|thread-self|(\d+))(?:/task/\d+)?)/fd/(\d+)$`)
)

// Named reports which of this process's descriptors an absolute path stands
// for, if any: /dev/stdout, /dev/fd/3, /proc/self/fd/3, or a link to one.
func Named(path string) (int, bool) {
	const maxLinks = 40
	for range maxLinks {
		if n, ok := spelled(path); ok {
			return n, true
		}
		dir, name := filepath.Split(path)
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			break
		}
		path = filepath.Join(dir, name)
		if n, ok := spelled(path); ok {
			return n, true
		}
		if path, err = os.Readlink(path); err != nil {
			break
		}
		if !filepath.IsAbs(path) {
			path = dir + "/" + path
		}
	}
	return 0, false
}

func spelled(path string) (int, bool) {
	if n, ok := standard[path]; ok {
		return n, true
	}
	m := descriptor().FindStringSubmatch(path)
	if m == nil {
		return 0, false
	}
	if m[1] != "" { // a process, or one of its threads
		if _, err := os.Stat("/proc/self/task/" + m[1]); err != nil {
			return 0, false
		}
	}
	n, err := strconv.Atoi(m[2])
	return n, err == nil
}
