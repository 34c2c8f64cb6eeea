// Command sandbox-exec stands in for the macOS program on Linux. It applies a profile's
// rules on files and connections through a seccomp listener.
package main

import (
	"encoding/binary"
	"io/fs"
	"log"
	"os"
	"runtime"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox/testdata/sbpl"
)

func main() {
	profile := sbpl.Parse(os.Args[1:])
	handler := intercept.Handler{
		Exec:  func(*intercept.Exec) bool { return true },
		File:  func(f *intercept.File) error { return checkFile(profile, f) },
		Other: func(c *intercept.Call) { c.Answer(checkConnect(profile, c)) },
	}
	listeners, pids := make(chan *os.File), make(chan int)
	go func() {
		runtime.LockOSThread()
		listener, err := intercept.Thread(intercept.Listings, syscall.SYS_CONNECT)
		if err != nil {
			log.Fatal(err)
		}
		listeners <- listener
		// The descriptors after these are inherited as they are.
		attr := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}}
		pid, err := syscall.ForkExec(profile.Command[0], profile.Command, attr)
		if err != nil {
			log.Fatal(err)
		}
		pids <- pid
	}()
	stop := intercept.Serve(<-listeners, handler)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(<-pids, &status, 0, nil); err != nil {
		log.Fatal(err)
	}
	runtime.KeepAlive(stop) // and with it the listener
	os.Exit(status.ExitStatus())
}

func checkFile(profile *sbpl.Profile, f *intercept.File) error {
	allows := func(op, path string) bool {
		info, err := os.Lstat(path)
		return profile.Allows(sbpl.Request{Op: op, Path: path, IsDir: err == nil && info.Mode().Type() == fs.ModeDir})
	}
	var ok bool
	switch creates := f.Op == intercept.Mkdir || f.Op == intercept.Symlink || f.Op == intercept.Mknod; {
	case f.Err != nil, !strings.HasPrefix(f.Path, "/"), strings.HasPrefix(f.Path, "/proc/"), creates && f.Exists:
		ok = true // a worker's private memory, a pipe, or EEXIST
	case f.Op == intercept.Read, f.Op == intercept.List:
		ok = !f.Exists || allows("file-read-data", f.Path)
	case f.Op == intercept.Remove:
		ok = !f.Exists || allows("file-write-unlink", f.Path)
	case f.Op == intercept.Rename:
		ok = allows("file-write-unlink", f.From) && allows("file-write-create", f.Path)
	case f.Op == intercept.Link:
		ok = allows("file-link", f.From) && allows("file-write-create", f.Path)
	case f.Exists:
		ok = allows("file-write-data", f.Path)
	default:
		ok = allows("file-write-create", f.Path)
	}
	if !ok {
		return syscall.EPERM
	}
	return nil
}

func checkConnect(profile *sbpl.Profile, c *intercept.Call) error {
	address := make([]byte, min(c.Args[2], 128))
	if len(address) < 4 || c.Read(c.Args[1], address) != nil {
		return syscall.EPERM
	}
	request := sbpl.Request{Op: "network-outbound"}
	if binary.NativeEndian.Uint16(address) == syscall.AF_UNIX {
		request.Path, _, _ = strings.Cut(string(address[2:]), "\x00")
	} else {
		request.Port = int(binary.BigEndian.Uint16(address[2:]))
	}
	if !profile.Allows(request) {
		return syscall.EPERM
	}
	return nil
}
