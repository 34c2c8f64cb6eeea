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
	"github.com/sinkguard/sinkguard/internal/rules/variable"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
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

// scope says which calls the listener must see. It sees every open, so that a file is hidden from
// the moment that it exists. Where nothing is hidden yet, a call is spared that if it opens only
// files that it names and may read, or if it is a build, which would take a fifth longer.
func (c *call) scope() intercept.Scope {
	s := c.config
	// The sandbox itself keeps commands out of state_dir.
	hides := len(s.Hide)+len(s.secretsBesideRoot()) > 0 ||
		slices.ContainsFunc(c.restricted.Hide, func(path string) bool { return path != s.StateDir })
	switch {
	case hides && !c.grant.ReadOnly && s.Tier != sandbox.Namespaces:
		return intercept.Copies // no mount stands in for the file
	case hides || c.background || len(c.ownEnv) > 0:
		return intercept.Reads
	case c.builds, c.grant.ReadOnly && !slices.ContainsFunc(c.work.Stages, c.mayOpenHidden):
		return intercept.Changes
	}
	return intercept.Reads
}

// build matches a command that compiles and then ends.
var build = text.LazyRegexp(`^(cc|c\+\+|gcc|g\+\+|clang|clang\+\+|rustc|javac|go (build|vet)|` +
	`cargo (build|check))( |$)|^(make|ninja)( -\S+| \d+| all| build)*$`)

// onlyBuilds reports whether a script's parts are builds, beside some that are inert, and
// whether the kernel hides all credentials from it. It knows only of those that were there at first.
func (c *call) onlyBuilds(parts []policy.Part) bool {
	parts = slices.DeleteFunc(slices.Clone(parts), func(p policy.Part) bool { return p.Inert && p.Rule != "sleep" })
	other := func(p policy.Part) bool { return !build().MatchString(p.Command) }
	return len(parts) > 0 && !slices.ContainsFunc(parts, other) &&
		slices.Equal(c.config.credentials(), c.config.findCredentials())
}

// simpleReaders open only their operands, unless an option is long or has one of the letters.
var simpleReaders = map[string]string{"ls": "", "cat": "", "head": "", "wc": "", "grep": "rRdf"}

// mayOpenHidden is false for a stage that is known to open no hidden file.
func (c *call) mayOpenHidden(stage worker.Stage) bool {
	if len(stage.Args) == 0 {
		return true
	}
	letters, simple := simpleReaders[stage.Args[0]]
	return !simple || slices.ContainsFunc(stage.Args[1:], func(arg string) bool {
		if strings.HasPrefix(arg, "-") && strings.ContainsAny(arg[1:], "-"+letters) {
			return true
		}
		path := workspace.Resolve(inDir(c.work.Dir, arg))
		return workspace.MayHoldSecrets(filepath.Base(path)) || workspace.Within("/proc", path)
	})
}

// delegation returns the directories in which the listener makes the changes of a worker
// that is confined by spec: those where a name can be protected.
func (c *call) delegation(spec *sandbox.Spec) intercept.Delegation {
	s, d := c.config, intercept.Delegation{Voluntary: c.grant.Unpacks}
	if s.Tier == sandbox.Landlock {
		d.Temp = workspace.Resolve(s.Tier.TempDir(spec.Temp))
	}
	if s.Tier != sandbox.Namespaces && s.Tier != sandbox.Landlock || s.ABI < 2 {
		return d
	}
	protects := append(s.layout.Named(), s.Root, cmp.Or(s.linked, s.Root))
	for _, dir := range append(slices.Clip(spec.Write), s.Tier.TempDir(spec.Temp)) {
		dir = workspace.Resolve(dir)
		holds := func(path string) bool { return workspace.Within(dir, path) }
		if workspace.Within(s.Root, dir) || slices.ContainsFunc(protects, holds) {
			d.Guarded = append(d.Guarded, dir)
		} else {
			d.Free = append(d.Free, dir)
		}
	}
	return d
}

// These programs swap no path while they run. The first change many files.
var (
	bulkPrograms  = []string{"tar", "unzip", "cp", "rm"}
	plainPrograms = append([]string{"cd", "echo", "ls", "mkdir", "mv", "true"}, bulkPrograms...)
)

// onlyUnpacks reports whether a call that runs no code of the project only unpacks, copies or removes,
// one command at a time. The kernel can then make its many changes, while no other call runs.
func (c *call) onlyUnpacks(sequence []string) bool {
	if !slices.ContainsFunc(sequence, func(name string) bool { return slices.Contains(bulkPrograms, name) }) {
		return false
	}
	other := func(name string) bool {
		path := worker.LookPath(name, c.searchPath(), c.work.Dir)
		return !slices.Contains(plainPrograms, name) || path != "" && c.config.layout.Access(path) != workspace.Readable
	}
	for name, value := range c.work.Env.Set {
		if name != "PATH" && variable.Steers(name, value) {
			return false
		}
	}
	return !slices.ContainsFunc(sequence, other)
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
	if d.Verdict == policy.Deny {
		c.stopped.add(strings.TrimSpace("A program that this command started was stopped. " + d.Detail + " " +
			d.Suggestion))
	}
	return d.Verdict != policy.Deny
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
