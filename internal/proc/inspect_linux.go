package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// readEntry reads a file of a process in /proc, or nothing if it is gone. A command waits
// for this, and it takes a third of the system calls of os.ReadFile.
func readEntry(pid int, name string) []byte {
	fd, err := syscall.Open("/proc/"+strconv.Itoa(pid)+"/"+name, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = syscall.Close(fd) }()
	for size := 1024; ; size *= 16 {
		data := make([]byte, size)
		if n, _ := syscall.Pread(fd, data, 0); n < size {
			return data[:max(n, 0)]
		}
	}
}

// Find returns the process or thread with the given id. ok is false if it is gone.
func Find(pid int) (p Process, ok bool) {
	data := readEntry(pid, "stat")
	// "pid (name) state parent ...", where the name may hold anything.
	stat := string(data)
	start, end := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	fields := strings.SplitN(stat[end+1:], " ", 4)
	if start < 0 || end < start || len(fields) < 4 {
		return Process{}, false
	}
	parent, _ := strconv.Atoi(fields[2])
	name, state := stat[start+1:end], fields[1]
	return Process{PID: pid, Parent: parent, Name: name, Zombie: state == "Z", Busy: state == "R" || state == "D"}, true
}

// Argv returns the arguments of a process, or one empty string if it is gone.
func Argv(pid int) []string {
	cmdline := readEntry(pid, "cmdline")
	return strings.Split(strings.TrimSuffix(string(cmdline), "\x00"), "\x00")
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
