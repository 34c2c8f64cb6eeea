package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// CanAdopt says whether Adopt works on this system.
const CanAdopt = true

// Adopt makes this process the parent of its orphaned descendants, so that
// none leaves its tree by forking twice or calling setsid.
func Adopt() error {
	return os.NewSyscallError("prctl(PR_SET_CHILD_SUBREAPER)", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// Memory returns the bytes that a process holds in memory, mapped files aside.
func Memory(pid int) int64 {
	statm, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm")
	if err != nil {
		return 0
	}
	var size, resident, shared int64
	if _, err := fmt.Sscan(string(statm), &size, &resident, &shared); err != nil {
		return 0
	}
	page := int64(os.Getpagesize())
	if resident*page > large {
		if share, ok := proportional(pid); ok {
			return share
		}
	}
	return (resident - shared) * page
}

// large is the size from which a process is worth a walk of its page tables.
const large = 32 << 20

// proportional splits each page among the processes that hold it, so that a
// pool of forked workers does not count its parent's data once for each.
func proportional(pid int) (bytes int64, ok bool) {
	rollup, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/smaps_rollup") // a sealed process does not show it
	for line := range strings.Lines(string(rollup)) {
		var name string
		var kib int64
		if _, err := fmt.Sscan(line, &name, &kib); err == nil && (name == "Pss_Anon:" || name == "Pss_Shmem:") {
			bytes, ok = bytes+kib<<10, true
		}
	}
	return bytes, ok
}
