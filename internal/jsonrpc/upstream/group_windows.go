package upstream

import (
	"cmp"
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
	noHandle := cmd.Process.WithHandle(func(process uintptr) { err = g.adopt(windows.Handle(process)) })
	if err = cmp.Or(noHandle, err); err != nil {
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

// adopt puts a suspended process in the job, and lets it run.
func (g *group) adopt(process windows.Handle) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := windows.AssignProcessToJobObject(g.job, process); err != nil {
		return err
	}
	// ResumeThread would need the handle of its thread, which os/exec does not keep.
	resume := windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
	if status, _, _ := resume.Call(uintptr(process)); status != 0 {
		return windows.NTStatus(status)
	}
	return nil
}

// end kills the job at once: Windows has no signal that asks first.
func (g *group) end(time.Duration) { _ = windows.CloseHandle(g.job) }

func enlargePipe(*os.File) {}

func inode(*os.File) uint64 { return 0 }
