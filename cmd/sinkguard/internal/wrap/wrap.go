// Package wrap puts the proxy in front of the servers in clients' configs,
// takes it away again, and tells the user where each server stands.
package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/clientconfig"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
)

// Options are what [Wrap] and [Unwrap] share.
type Options struct {
	Files    []string     // none: those that clientconfig.Find returns
	Servers  []string     // the names of those to edit; none: all
	Config   *config.File // its state_dir takes the backups
	Explicit bool         // Config was named by the user
	DryRun   bool
	NoWatch  bool // Wrap leaves out --watch
	Confine  bool // Wrap adds --confine, also to entries that are wrapped already
}

// Wrap puts the proxy in front of each stdio server, and prints a report. Unless complete,
// that names a file or server that could not be done; the others were.
func Wrap(opts Options) (complete bool, err error) {
	r := &run{Options: opts, errOut: os.Stderr}
	if r.self, err = selfPath(); err != nil {
		return false, err
	}
	if opts.Confine {
		if err := sandbox.Probe().CanConfine(); err != nil {
			return false, fmt.Errorf("--confine: %w", err)
		}
	}
	return r.each(r.wrap), nil
}

// Unwrap gives each wrapped server its own command back, and reports as [Wrap] does.
func Unwrap(opts Options) (complete bool, err error) {
	r := &run{Options: opts, errOut: os.Stderr}
	r.self, _ = selfPath() // only to recognize a renamed binary
	return r.each(r.unwrap), nil
}

// List prints of each of the user's servers whether it is wrapped, and in which
// mode. What is wrong with one is part of the list.
func List(file *config.File) {
	r := &run{Options: Options{Config: file}, errOut: os.Stdout}
	r.self, _ = selfPath()
	r.each(r.list)
}

type run struct {
	Options
	errOut *os.File
	self   string
	notes  []string // for the end of the report
	names  []string // of all the servers in the files
	failed bool
}

// A step deals with one stdio server, and says what came of it.
type step func(*clientconfig.File, *clientconfig.Server) string

func (r *run) each(do step) (complete bool) {
	locations := clientconfig.Find(r.Files...)
	if len(locations) == 0 {
		say(`No MCP client config found. For one in another place, run "sinkguard wrap FILE".`)
	}
	complain := func(problem string) {
		r.failed = true
		_, _ = fmt.Fprintln(r.errOut, "sinkguard:", text.Line(problem))
	}
	for _, location := range locations {
		if err := r.file(location, do); errors.Is(err, clientconfig.ErrDamaged) {
			complain(err.Error())
		} else if err != nil {
			complain(err.Error() + " (left alone)")
		}
	}
	for _, name := range r.Servers {
		if !slices.Contains(r.names, name) {
			complain(fmt.Sprintf("no server is named %q%s", name, lint.Hint(name, r.names)))
		}
	}
	if len(r.notes) > 0 {
		say("")
		say(r.notes...)
	}
	return !r.failed
}

// file reports only once the edits are saved, so that it claims nothing in vain.
func (r *run) file(location clientconfig.Location, do step) error {
	f, err := clientconfig.Read(location.Path)
	if err != nil {
		return err
	}
	if len(f.Servers) == 0 && len(r.Files) > 0 {
		return fmt.Errorf("%s: no servers in an object under mcpServers, or another client's key for them", f.Path)
	}
	earlierNotes := r.notes
	lines := r.servers(f, do)
	if len(lines) == 0 {
		return nil
	}
	var diff string
	switch {
	case !f.Changed():
	case r.DryRun:
		diff, err = f.Diff()
		r.note("This was a dry run: nothing was written.")
	default:
		var backup string
		backup, err = f.Save(filepath.Join(r.Config.StateDir, "backups"))
		lines = append(lines, "  The file as it was: "+backup)
		r.note("Restart the clients, so that they read the change.")
	}
	if err != nil {
		r.notes = earlierNotes
		return err
	}
	heading := location.Path
	if location.Client != "" {
		heading += " (" + location.Client + ")"
	}
	startsSelf := func(s *clientconfig.Server) bool { return len(s.Argv) > 0 && s.Argv[0] == r.self }
	if location.Shared && f.Changed() && slices.ContainsFunc(f.Servers, startsSelf) {
		lines = append(lines, "  This project file now names a path on this machine: unwrap it before you share it.")
	}
	say(heading)
	say(lines...)
	fmt.Print(text.Block(diff))
	return nil
}

func (r *run) servers(f *clientconfig.File, do step) (lines []string) {
	for _, s := range f.Servers {
		if r.names = append(r.names, s.Name); len(r.Servers) > 0 && !slices.Contains(r.Servers, s.Name) {
			continue
		}
		var outcome string
		switch s.Kind {
		case clientconfig.Stdio:
			outcome = do(f, s)
		case clientconfig.Remote:
			outcome = "skipped: a remote server, which the proxy cannot guard"
		case clientconfig.NoCommand:
			outcome = "skipped: the entry has no command to wrap, as with one that the client or an extension brings"
		case clientconfig.Malformed:
			outcome = r.fail("left alone", s.Problem)
		}
		label := s.Name
		if s.Project != "" {
			label += " (in " + s.Project + ")"
		}
		if s.Disabled {
			label += " (disabled)"
		}
		lines = append(lines, "  "+label+": "+outcome)
	}
	if len(lines)+len(r.Servers) == 0 {
		return []string{"  no servers"}
	}
	return lines
}

func (r *run) wrap(f *clientconfig.File, s *clientconfig.Server) string {
	if inv, ok := r.recognize(s); ok {
		return r.rewrap(f, s, inv)
	}
	if s.Sets("sandboxEnabled") {
		return inSandbox
	}
	argv, err := s.Words()
	if err != nil {
		return r.fail("not wrapped", err)
	}
	inv := invocation{
		program: r.self, name: asArgument(s.Name), server: argv, fallback: movedConfigPath(s),
		watch: r.watches(s.Name, argv), confine: r.confines(s.Name, argv),
	}
	if p, ok := presetOf(argv); ok {
		inv.presets = []string{p.Name}
	}
	// A config that only our own environment leads to has to be named as well.
	if r.Explicit || r.Config.Path != cmp.Or(inv.fallback, usualConfigPath()) {
		inv.config = r.Config.Path
	}
	status, err := r.status(s.Name, inv)
	if err == nil {
		err = f.Wrap(s, inv.prefix())
	}
	if err != nil {
		return r.fail("not wrapped", err)
	}
	return r.did("wrapped") + status
}

// rewrap leaves an entry that starts sinkguard as it is, unless it is to get --confine.
func (r *run) rewrap(f *clientconfig.File, s *clientconfig.Server, inv invocation) string {
	wrapped := "already wrapped"
	switch {
	case inv.command != "proxy":
		return ownEntry
	case !r.Confine || inv.confine:
	case inv.ownWords(s) == 0 || s.Argv[1] != "proxy" || !sameFile(inv.program, r.self):
		r.failed = true
		r.note("--confine is not added to %s, which this sinkguard did not wrap; "+
			"unwrap it first, or edit it by hand.", s.Name)
	case r.confines(s.Name, inv.server):
		f.Insert(s, 2, "--confine")
		wrapped, inv.confine = r.did("wrapped"), true
	}
	outcome := r.describe(s.Name, inv, wrapped)
	if r.Explicit && !sameFile(inv.config, r.Config.Path) {
		outcome += "; it does not use this --config, so unwrap it first"
	}
	return outcome
}

func (r *run) unwrap(f *clientconfig.File, s *clientconfig.Server) string {
	inv, ok := r.recognize(s)
	switch {
	case !ok:
		return "not wrapped"
	case inv.command != "proxy":
		return ownEntry
	case len(inv.others) > 0:
		return "kept: unwrapping would lose its " + strings.Join(inv.others, " and ") + "; edit it by hand"
	case inv.ownWords(s) == 0:
		return "kept: it is not in the form that wrap writes; edit it by hand"
	}
	if err := f.Unwrap(s, inv.ownWords(s)); err != nil {
		return r.fail("kept", err)
	}
	return r.did("unwrapped") + " (was: " + strings.Join(inv.prefix()[1:], " ") + ")"
}

func (r *run) list(_ *clientconfig.File, s *clientconfig.Server) string {
	switch inv, ok := r.recognize(s); {
	case ok && inv.command == "proxy":
		return r.describe(s.Name, inv, "wrapped")
	case ok:
		return ownEntry
	case s.Sets("sandboxEnabled"):
		return inSandbox
	}
	r.note(`Run "sinkguard wrap" to guard the servers that are not wrapped.`)
	return "not wrapped"
}

const (
	ownEntry  = "skipped: sinkguard's own shell tool"
	inSandbox = "skipped: it runs in VS Code's sandbox, where the proxy could not write its audit log"
)

// describe says how an entry that already starts a proxy stands.
func (r *run) describe(name string, inv invocation, wrapped string) string {
	if filepath.IsAbs(inv.program) && !inv.launched && !sameFile(inv.program, r.self) {
		wrapped += " by " + inv.program
		if _, err := os.Stat(inv.program); err != nil {
			return wrapped + ", which is missing, so the server cannot start; run unwrap, then wrap"
		}
	}
	status, err := r.status(name, inv)
	if err != nil {
		return r.fail(wrapped+", but it cannot start", err)
	}
	return wrapped + status
}

func (r *run) recognize(s *clientconfig.Server) (invocation, bool) {
	argv, err := s.Words()
	if err != nil || s.Argv[0] == r.self {
		argv = s.Argv
	}
	inv, ok := recognize(argv, r.self)
	inv.fallback = movedConfigPath(s)
	return inv, ok
}

func (r *run) did(participle string) string {
	if r.DryRun {
		return "would be " + participle
	}
	return participle
}

func (r *run) fail(outcome string, err error) string {
	r.failed = true
	return outcome + ": " + err.Error()
}

func (r *run) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

func say(lines ...string) {
	for _, line := range lines {
		fmt.Println(text.Line(line))
	}
}
