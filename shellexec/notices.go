package shellexec

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// listenerError says why the kernel will not report what commands start and write,
// or is nil if it will.
func (s *resolvedConfig) listenerError() error {
	if s.Tier == sandbox.None && len(s.Deny) == 0 {
		// Being watched disables setuid programs, for which people turn the sandbox off.
		return errors.New("without a sandbox, programs are watched only if shell.deny has a rule")
	}
	if s.Tier == sandbox.Seatbelt {
		return errors.New("macOS does not report what a program starts")
	}
	return intercept.Available()
}

// stop kills every process of the call, which then ends as a refusal. It is called
// from a notice, whose caller is still waiting.
func (c *call) stop(d policy.Decision) {
	if c.refusal == nil {
		c.refusal = &d
		c.task.Kill()
	}
}

// enforce stops the call unless d is allowed or approved, and reports whether it may go on.
func (c *call) enforce(d policy.Decision) bool {
	if refusal := c.approved.refusal(d); refusal != nil {
		c.stop(*refusal)
	}
	return c.refusal == nil
}

// onExec judges a program that some process of the call is starting. base is the
// environment that the session started with.
func (c *call) onExec(e *intercept.Exec, base map[string]string) bool {
	c.beforePnpm(e)
	switch {
	case c.refusal != nil:
		return false
	case e.Err != nil:
		c.stopped.add("A process that keeps its memory private was not allowed to start a program, " +
			"since the deny rules could not be checked.")
		return false
	case c.grant.Unpacks && c.startsWritable(e):
		return false
	case worker.IsBash(e.Argv()):
		return c.onOwnExec(e, base)
	}
	args := append([]string{e.Path}, e.Args[min(1, len(e.Args)):]...)
	// Finding the file is most of the work, and a profile goes by its name alone.
	if len(c.config.Deny) == 0 && e.Path != "" {
		byName := policy.Command{Args: slices.Concat([]string{filepath.Base(e.Path)}, args[1:])}
		if c.config.policy.Started(byName).Verdict != policy.Deny {
			return true
		}
	}
	dir, file, exists := e.Locate()
	if !exists {
		return true // it will fail by itself
	}
	args[0] = cmp.Or(e.Path, file)
	d := c.config.policy.Started(policy.Command{Args: args, Path: file, Dir: dir})
	if d.Verdict != policy.Deny || isGitsOwnStep(e, file) {
		return true
	}
	c.stopped.add(strings.TrimSpace("A program that this command started was stopped. " + d.Detail + " " +
		d.Suggestion))
	return false
}

// stepwise are the commands that git carries out in part by starting itself, as stash runs
// "git reset --hard" once the changes are saved. Stopping a step would leave them half done.
var stepwise = []string{"am", "bisect", "cherry-pick", "merge", "rebase", "revert", "stash", "worktree"}

// isGitsOwnStep reports whether one of those is starting git, which is at file.
func isGitsOwnStep(e *intercept.Exec, file string) bool {
	if filepath.Base(file) != "git" || filepath.Base(e.Program()) != "git" {
		return false
	}
	operands := program.Inspect("git", argv.Literal(e.Argv()[1:]...)).Args.Operands
	return len(operands) > 0 && slices.Contains(stepwise, operands[0].Text)
}

// startsWritable reports whether a program is one that commands can change, which could swap a path.
func (c *call) startsWritable(e *intercept.Exec) bool {
	_, file, exists := e.Locate()
	writable := exists && c.config.layout.Access(file) != workspace.Readable
	if writable {
		c.stopped.add("It may not start " + c.show(file) + ", which commands can change. Unpack from a pipe.")
	}
	return writable
}

// onOwnExec judges a command of the script by the whole policy, now that its words are known.
func (c *call) onOwnExec(e *intercept.Exec, base map[string]string) bool {
	dir, file, exists := e.Locate()
	if !exists {
		return true // bash reports it
	}
	env, err := e.Env()
	if err != nil || len(e.Args) == 0 {
		return false
	}
	command := policy.Command{Args: e.Args, Path: inDir(dir, e.Path), Dir: dir, Env: worker.Differing(base, env)}
	if !c.enforce(c.config.policy.Command(command)) {
		return false
	}
	// The policy cannot follow a link in the session's own /tmp.
	if command.Path = file; filepath.Base(file) != filepath.Base(e.Path) &&
		!c.enforce(c.config.policy.Started(command)) {
		return false
	}
	c.programs.add(e.Args, c.session.executor.secrets.Mask)
	return true
}

// inDir makes path absolute. It is not cleaned, since ".." may follow a symlink.
func inDir(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + strings.TrimPrefix(path, "./")
}

// onFile judges a file that some process of the call is about to open or change.
func (c *call) onFile(f *intercept.File) error {
	if c.refusal != nil || f.Err != nil {
		return fs.ErrPermission
	}
	own := c.onEnvFile(f)
	if err := c.guardFile(f); err != nil || f.Op == intercept.Read {
		return err
	}
	if inStore, err := c.writesStore(f); inStore || err != nil {
		return err
	}
	redirection := c.isRedirection(f)
	if redirection {
		// The policy does not know of a .env file that this very call has created.
		if d := c.config.policy.Open(f.Path, true); (!own || d.Reason != policy.ProtectedPath) && !c.enforce(d) {
			return fs.ErrPermission
		}
	}
	if refusal := c.mirrorFile(f, redirection); refusal != nil {
		c.stop(refusal.decision())
		return fs.ErrPermission
	}
	if c.noteWrite(f); c.refusal != nil {
		return fs.ErrPermission
	}
	if e := c.session.executor; c.grant.Unpacks && len(e.slots) == 1 && e.jobs.Load() == 0 {
		return intercept.Continue
	}
	return nil
}

// isRedirection reports whether the script's bash is opening a file that the script names.
func (c *call) isRedirection(f *intercept.File) bool {
	// /dev/stdout and its like lead to a terminal, or to a pipe that has no name but one in /proc.
	stream := strings.HasPrefix(f.Path, "/dev/pts/") ||
		strings.HasPrefix(f.Path, "/proc/") && strings.Contains(f.Path, "/fd/")
	if f.Op != intercept.Write || stream || f.Path == os.DevNull || f.Path == "/dev/tty" {
		return false
	}
	// Bash keeps a here-document in a temp file, and saves its state to one.
	name := filepath.Base(f.Path)
	if strings.HasPrefix(name, "sh-thd") && f.Flags&os.O_EXCL != 0 && !workspace.Within(c.config.Root, f.Path) ||
		strings.HasPrefix(name, worker.SavePrefix) && filepath.Dir(f.Path) == c.config.Tier.TempDir(c.session.temp) {
		return false
	}
	// Bash opens none with O_CLOEXEC, which spares most other programs' opens a look at /proc.
	return f.Flags&syscall.O_CLOEXEC == 0 && worker.IsBash(f.Argv())
}
