package shellexec

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/protected"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// Consult puts a question that a call does not depend on. Without prompt it must not
// trouble anyone, and only reports whether the person has said yes by other means.
// With a no it returns the command by which they still can, if there is one. For a job it
// is also called after Start has returned, without prompt.
type Consult func(q approval.Question, prompt bool) (yes bool, command string, err error)

// envAnswers holds what the person has told a session about the hidden .env files.
type envAnswers struct {
	asking  chan struct{} // held while the question is open, so that calls side by side ask once
	waiting atomic.Bool   // the question waits for "sinkguard approve"

	mu       sync.Mutex
	readable []string
	asked    []string
}

func (a *envAnswers) granted() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.readable
}

// hiddenEnvFiles returns the .env files that the call cannot read, in order.
func (c *call) hiddenEnvFiles(hidden []string) []string {
	s := c.config
	if !s.Tier.HasExceptions() && s.rules.NoListener {
		return nil // nothing keeps them from programs
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(hidden))), func(path string) bool {
		granted := s.layout.Granted(path) && (!slices.Contains(c.ownEnv, path) || c.ownsEnv(path))
		return !workspace.Within(s.Root, path) || s.layout.Concealed(path) || granted || workspace.IsDir(path)
	})
}

// askAboutEnvFiles asks whether commands may read the hidden .env files, the first time
// that a script runs code of the project, and gives the call those that they may.
func (c *call) askAboutEnvFiles(ctx context.Context, runsCode bool) error {
	a := &c.session.envFiles
	if !runsCode && !a.waiting.Load() {
		return nil
	}
	linked := c.linkedEnvFiles()
	files := append(c.hiddenEnvFiles(c.session.executor.tracker.Load().Current().Hide), linked...)
	if len(files) == 0 {
		return nil
	}
	if runsCode {
		select {
		case a.asking <- struct{}{}:
			defer func() { <-a.asking }()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	yes, _, err := c.consultOn(files, runsCode)
	if err == nil && yes {
		return c.widen(Access{Read: files})
	}
	// Nothing will tell whether a program does look for these.
	if runsCode && c.config.rules.NoListener {
		c.looked.add(files...)
	} else if runsCode && linked != nil && c.warnOnce(&c.session.warnedLinked) {
		c.looked.add(linked...)
	}
	return err
}

// linkedEnvFiles returns where the root's .env files lead, if they are links out of the call's
// reach, as in a git worktree.
func (c *call) linkedEnvFiles() (files []string) {
	s := c.config
	for _, name := range []string{".env", ".env.local"} {
		if path := workspace.Resolve(filepath.Join(s.Root, name)); !workspace.Within(s.Root, path) &&
			s.Tier != sandbox.None && workspace.IsEnvLike(filepath.Base(path)) && workspace.Exists(path) &&
			!s.layout.Granted(path) && s.layout.Grantable(path, false) {
			files = append(files, path)
		}
	}
	return files
}

// consultOn gets the person's answer about files. With mayPrompt they are asked, unless
// they have been about each.
func (c *call) consultOn(files []string, mayPrompt bool) (yes bool, command string, err error) {
	a := &c.session.envFiles
	a.mu.Lock()
	yes, prompt := containsAll(a.readable, files), mayPrompt && !containsAll(a.asked, files)
	a.mu.Unlock()
	if yes || c.consult == nil {
		return yes, "", nil
	}
	why := "Builds, tests and dev servers usually need them. If you say no, the command runs without."
	if linked := c.linkedEnvFiles(); linked != nil {
		why += " A link, which a command could have made, leads out of the workspace to " + listPaths(linked) + "."
	}
	yes, command, err = c.consult(approval.Question{
		Title:   "Let commands read these files for the rest of this session?",
		Command: "read " + strings.Join(c.relative(files), " "), Workspace: c.config.Root, OnceOnly: true,
		Parts: []approval.Part{{Command: "reading this workspace's .env files", Why: why}},
		Extras: []string{"All commands of this session may read these files, but not change them. " +
			"Known secret values are masked in results, but a program can still encode one or send it on."},
		Always: &approval.Grant{Workspace: c.config.Root, Read: files},
	}, prompt)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting.Store(!yes); yes {
		a.readable = slices.Concat(a.readable, files)
	} else if prompt && err == nil {
		a.asked = append(a.asked, files...)
	}
	return yes, command, err
}

func containsAll(list, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(list, item) })
}

func (c *call) relative(paths []string) (names []string) {
	for _, path := range paths {
		if name, ok := workspace.Rel(c.config.Root, path); ok {
			path = name
		}
		names = append(names, path)
	}
	return names
}

// openHidden answers a program that opens a hidden file to read it. One that only looks for
// a .env file finds it empty, since loaders fail on a file that exists and cannot be read.
// One that was told to read it is refused, and so is git, which would store the empty file.
func (c *call) openHidden(f *intercept.File) error {
	if workspace.IsCondaConfig(f.Path) && !c.config.layout.Concealed(f.Path) && isConda(f.Argv()) {
		if !workspace.IsCredential(f.Path) {
			return nil
		}
		c.stopped.add(c.show(f.Path) + " is private or holds a credential, so conda ran without it. " +
			workspace.AskFor("read", f.Path))
		return intercept.OpenEmpty
	}
	if len(c.hiddenEnvFiles([]string{f.Path})) == 0 {
		return fs.ErrPermission
	}
	c.looked.add(f.Path)
	if filepath.Base(f.Program()) == "git" ||
		slices.ContainsFunc(f.Argv(), func(arg string) bool { return namesFile(arg, filepath.Base(f.Path)) }) {
		return fs.ErrPermission
	}
	return intercept.OpenEmpty
}

// isConda reports whether argv is that of conda or mamba, which may be a Python script or module.
func isConda(argv []string) bool {
	if strings.HasPrefix(filepath.Base(argv[0]), "python") {
		argv = slices.DeleteFunc(argv[1:], func(arg string) bool { return strings.HasPrefix(arg, "-") })
	}
	return len(argv) > 0 &&
		slices.Contains([]string{"conda", "conda-env", "mamba", "micromamba"}, filepath.Base(argv[0]))
}

// namesFile reports whether a file's name is a word of arg, as .env is not of process.env.
func namesFile(arg, name string) bool {
	return slices.Contains(strings.FieldsFunc(arg,
		func(r rune) bool { return strings.ContainsRune(" \t\n/='\"`;()<", r) }), name)
}

// noteHiddenReads says which hidden .env files programs have looked for since the last result.
func (c *call) noteHiddenReads(result *Result) {
	if c.config.rules.NoListener {
		for _, file := range c.hiddenEnvFiles(c.restricted.Hide) {
			if namesFile(c.label, filepath.Base(file)) {
				c.looked.add(file)
			}
		}
	}
	looked := c.looked.take()
	if len(looked) == 0 {
		return
	}
	files := c.hiddenEnvFiles(slices.Concat(looked, c.session.executor.tracker.Load().Current().Hide))
	files = append(files, c.linkedEnvFiles()...)
	// A failure leaves no command to give.
	yes, command, _ := c.consultOn(files, false)
	way := "If it is needed, the user can name it in shell.read. " + workspace.AskFor("read", looked...)
	if yes {
		way = "The user has since allowed it, so run the command again."
	} else if command != "" {
		way = "If it is needed, ask the user to run `" + command + "` in a terminal of their own, then run it again."
	}
	result.note("%s is hidden from commands, so this ran without its content. %s",
		text.Line(strings.Join(c.relative(looked), ", ")), way)
}

// keptFromGit returns the files that commands' git is made to ignore: those that it could not
// read, and the user's secrets.
func (c *call) keptFromGit() []string {
	paths := slices.Concat(c.restricted.Hide, c.opened, c.config.secretsBesideRoot())
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(c.ownEnv, path) })
}

var asksGit = text.LazyRegexp(`\bgit\b[^;&|\n]* (status|add|check-ignore|ls-files)\b`)

// noteUnignored corrects what git has said of .env files that only commands' git ignores. It does
// so once in a session, and for each question about just that.
func (c *call) noteUnignored(result *Result) {
	files := slices.DeleteFunc(c.keptFromGit(), func(path string) bool {
		return !workspace.IsEnvName(filepath.Base(path)) || !workspace.Within(c.config.Root, path)
	})
	if len(files) == 0 || !asksGit().MatchString(c.label) ||
		c.session.warnedUnignored.Load() && !strings.Contains(c.label, "ignore") {
		return
	}
	ignorer := git.NewIgnorer(c.config.Root)
	files = slices.DeleteFunc(files, func(path string) bool {
		return git.Top(filepath.Dir(path)) == "" || ignorer.Ignored(path, false) || git.Tracked(path)
	})
	if len(files) > 0 {
		c.session.warnedUnignored.Store(true)
		result.note("No .gitignore covers %s. Only the git of these commands ignores that, so the user's own "+
			"could commit it.", listPaths(c.relative(files)))
	}
}

// openGranted takes the .env files that the call was granted out of the hidden ones.
// They stay read-only unless it may write them. It adds the credentials in write grants.
func (c *call) openGranted(m protected.Mounts) protected.Mounts {
	layout := c.config.layout
	m.Hide = slices.DeleteFunc(slices.Clone(m.Hide), func(path string) bool {
		granted := layout.Granted(path) && !layout.Concealed(path)
		if granted {
			c.opened = append(c.opened, path)
			if !slices.Contains(c.config.Write, path) {
				m.Protect = append(slices.Clip(m.Protect), path)
			}
		}
		return granted
	})
	for _, file := range c.config.credentials() {
		if c.config.insideGrant(file) { // Landlock cannot leave a file out of a write grant
			m.Hide = append(m.Hide, file)
		}
	}
	return m
}

// loadSecrets brings the values that are masked up to date.
func (c *call) loadSecrets() {
	e := c.session.executor
	e.secrets.Load(slices.Concat(e.tracker.Load().SecretFiles(), c.config.secretFiles())...)
}

// outsideSecretFiles returns the files with secret values that a search of the workspace does not find.
func (s *resolvedConfig) outsideSecretFiles() []string {
	paths := workspace.UserSecretFiles()
	if top := git.Top(s.Root); top != "" {
		paths = append(paths, filepath.Join(git.CommonDir(git.Dir(top)), "config"))
		if top != s.Root {
			paths = append(paths, workspace.SecretFiles(top)...)
		}
	}
	for _, path := range slices.Concat(s.Read, s.Write) {
		if workspace.HoldsSecrets(path) {
			paths = append(paths, path)
		}
	}
	return append(paths, s.credentials()...)
}

// usesOwnEnv reports whether path is a .env file, or one of its kin, that is the commands' own.
// In a write grant, so can any file be that its name would hide.
func (c *call) usesOwnEnv(path string, write, creates bool) bool {
	s := c.config
	inside := workspace.Within(s.Root, path)
	if !workspace.HoldsSecrets(path) || s.layout.Concealed(path) ||
		inside && !workspace.IsEnvLike(filepath.Base(path)) || !inside && !s.layout.IsShared(path) {
		return false
	}
	own := c.session.executor.ownEnv.Use(path, write, creates)
	if own && write {
		c.wroteEnv.add(path)
	}
	return own
}

// ownsEnv reports whether path is the commands' own, or was so and is gone.
func (c *call) ownsEnv(path string) bool {
	return slices.Contains(c.ownEnv, path) && !workspace.Exists(path) || c.usesOwnEnv(path, false, false)
}

// onEnvFile is usesOwnEnv for a notice. It also learns the values that a program is about to read.
func (c *call) onEnvFile(f *intercept.File) bool {
	if f.Op == intercept.Rename && workspace.Within(c.config.Root, f.Path) && workspace.IsDir(f.From) {
		c.wroteEnv.add(c.session.executor.ownEnv.Move(f.From, f.Path)...)
	}
	write := f.Op != intercept.Read
	own := c.usesOwnEnv(f.Path, write, f.Creates() && f.Op != intercept.Mkdir)
	if !write && !own && f.Exists && workspace.HoldsSecrets(f.Path) && workspace.Within(c.config.Root, f.Path) {
		c.session.executor.secrets.Load(f.Path) // the person may have changed it since the call began
	}
	return own
}

// settleOwnEnv runs when a call has ended. The values that the model spelled out itself
// are no secret from it, and masking them would only keep it from editing its file.
func (c *call) settleOwnEnv(result *Result) {
	if c.config.rules.NoListener && !c.background {
		for _, w := range result.Writes {
			path := filepath.Join(c.config.Root, w.Path)
			if strings.Contains(c.label, filepath.Base(path)) {
				c.usesOwnEnv(path, true, w.Op == "create" ||
					slices.Contains(c.access.Write, path) && !slices.Contains(c.wanted.Write, path))
			}
		}
	}
	paths := c.wroteEnv.take()
	if len(paths) == 0 {
		return
	}
	sent := c.label
	if f := c.work.File; f != nil {
		sent = string(f.Content) + f.Edit.New
	}
	e := c.session.executor
	for _, path := range e.ownEnv.Settle(paths) {
		e.secrets.Exempt(path, sent)
	}
}
