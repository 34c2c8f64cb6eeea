package upstream

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a job object. Windows kills its processes when the handle closes,
// which it does however this process ends.
type group struct{ job windows.Handle }

func startGroup(cmd *exec.Cmd) (*group, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	if err := throughCmd(cmd); err != nil {
		return nil, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("create a job object: %w", err)
	}
	g := &group{job}
	// Suspended, so that it starts no child before it is in the job.
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	if err := cmd.Start(); err != nil {
		g.end(0)
		return nil, err
	}
	pid := uint32(cmd.Process.Pid)
	if err = g.adopt(pid); err == nil {
		err = resume(pid)
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		g.end(0)
		return nil, fmt.Errorf("put the server in a job object: %w", err)
	}
	return g, nil
}

// throughCmd has the system's cmd.exe start a batch file, with the quoting that it needs.
func throughCmd(cmd *exec.Cmd) error {
	program := cmd.Path
	if cmd.Dir != "" && !filepath.IsAbs(program) {
		program = filepath.Join(cmd.Dir, program)
	}
	// A path may leave out its extension. If there is no such program, Start says so.
	program, _ = exec.LookPath(program)
	if cmd.Err != nil || cmd.SysProcAttr.CmdLine != "" || !isBatch(program) {
		return nil
	}
	system, err := windows.GetSystemDirectory()
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err == nil {
		cmd.Path = filepath.Join(system, "cmd.exe")
		cmd.SysProcAttr.CmdLine, err = batchCommandLine(program, cmd.Args[1:])
	}
	return err
}

func (g *group) adopt(pid uint32) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, pid)
	if err != nil {
		return err
	}
	return errors.Join(windows.AssignProcessToJobObject(g.job, process), windows.CloseHandle(process))
}

// resume starts the only thread of a suspended process. os/exec does not keep
// its handle, so it has to be looked up.
func resume(pid uint32) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(threads) }()
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil; err = windows.Thread32Next(threads, &entry) {
		if entry.OwnerProcessID != pid {
			continue
		}
		thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
		if err != nil {
			return err
		}
		_, err = windows.ResumeThread(thread)
		return errors.Join(err, windows.CloseHandle(thread))
	}
	return err
}

// end kills the job at once: Windows has no signal that asks first.
func (g *group) end(time.Duration) { _ = windows.CloseHandle(g.job) }

func enlargePipe(*os.File) {}

func inode(*os.File) uint64 { return 0 }
