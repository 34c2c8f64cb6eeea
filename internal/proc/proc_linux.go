package proc

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// CanAdopt says whether Adopt works on this system.
const CanAdopt = true

// Adopt makes this process the parent of its orphaned descendants, so that
// none leaves its tree by forking twice or calling setsid.
func Adopt() error {
	return os.NewSyscallError("prctl(PR_SET_CHILD_SUBREAPER)", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// readEntry reads a file of a process in /proc, or nothing if it is gone. A command waits
// for this, and it takes a third of the system calls of os.ReadFile.
func readEntry(pid int, name string) []byte {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = unix.Close(fd) }()
	for size := 1024; ; size *= 16 {
		data := make([]byte, size)
		if n, _ := unix.Pread(fd, data, 0); n < size {
			return data[:max(n, 0)]
		}
	}
}

// Find returns the process or thread with the given id. ok is false if it is gone.
func Find(pid int) (p Process, ok bool) {
	// "pid (name) state parent ...", where the name may hold anything.
	stat := string(readEntry(pid, "stat"))
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.SplitN(stat[end+1:], " ", 4)
	if start < 0 || end < start || len(fields) < 4 {
		return Process{}, false
	}
	parent, _ := strconv.Atoi(fields[2])
	return Process{PID: pid, Parent: parent, Name: stat[start+1 : end], Zombie: fields[1] == "Z"}, true
}

// Argv returns the arguments of a process, or one empty string if it is gone.
func Argv(pid int) []string {
	return strings.Split(strings.TrimSuffix(string(readEntry(pid, "cmdline")), "\x00"), "\x00")
}

// AnyInherits reports whether text is in the environment of one of the user's processes.
func AnyInherits(text string) bool {
	return slices.ContainsFunc(list(), func(p Process) bool {
		return bytes.Contains(readEntry(p.PID, "environ"), []byte(text))
	})
}

// Memory returns the bytes that a process holds in memory, mapped files aside. The pages of a large
// one are split among the processes that hold them, so that forked workers do not count their
// parent's data once each. That takes a walk of its page tables, which a sealed process refuses.
func Memory(pid int) int64 {
	const large = 32 << 20
	var size, resident, shared, share int64
	_, _ = fmt.Sscan(string(readEntry(pid, "statm")), &size, &resident, &shared) // all 0 if it is gone
	page := int64(os.Getpagesize())
	if resident*page > large {
		for line := range strings.Lines(string(readEntry(pid, "smaps_rollup"))) {
			if fields := strings.Fields(line); fields[0] == "Pss_Anon:" || fields[0] == "Pss_Shmem:" {
				kib, _ := strconv.ParseInt(fields[1], 10, 64)
				share += kib << 10
			}
		}
	}
	return cmp.Or(share, (resident-shared)*page)
}

// Writes returns one of the files that a process or thread has open for writing, or "".
func Writes(pid int, files []string) string {
	dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
	descriptors, _ := os.ReadDir(dir) // another user's cannot be read
	for _, fd := range descriptors {
		if link, err := fd.Info(); err != nil || link.Mode()&0o200 == 0 { // the link's mode is the descriptor's
			continue
		}
		if target, _ := os.Readlink(dir + fd.Name()); slices.Contains(files, target) {
			return target
		}
	}
	return ""
}

// Writer returns a process that has one of the files open for writing, and that file.
func Writer(files []string) (p Process, file string, ok bool) {
	for _, p := range list() {
		if file := Writes(p.PID, files); file != "" {
			return p, file, true
		}
	}
	return Process{}, "", false
}

func list() (all []Process) {
	entries, _ := os.ReadDir("/proc") // a partial list is still of use
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, ok := Find(pid); ok {
				all = append(all, p)
			}
		}
	}
	return all
}

// RelaxTimers lets the sleeps of this process, and of those that it starts, end up to half a millisecond
// late. Once woken, Go's monitor thread sleeps for 20 µs at a time, and in a virtual machine
// so many timers slow a short call down.
func RelaxTimers() { _ = ll.AllThreadsPrctl(unix.PR_SET_TIMERSLACK, 500_000, 0, 0, 0) }

// RestoreTimers gives the calling thread, and the processes that it starts, the kernel's default again.
func RestoreTimers() { _ = unix.Prctl(unix.PR_SET_TIMERSLACK, 50_000, 0, 0, 0) }
