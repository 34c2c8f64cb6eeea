// Package wrap puts the proxy in front of the servers in clients' configs,
// takes it away again, and tells the user where each server stands.
package wrap

import (
	"cmp"
	"errors"
	"fmt"
	"io"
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

// ErrIncomplete means that some file or server could not be done. The report
// says which and why, and the others were done.
var ErrIncomplete = errors.New("not every server could be done")

// Options are what [Wrap] and [Unwrap] share.
type Options struct {
	Files    []string     // none: those that clientconfig.Find returns
	Servers  []string     // the names of those to edit; none: all
	Config   *config.File // its state_dir takes the backups
	Explicit bool         // Config was named by the user
	DryRun   bool
	NoWatch  bool // Wrap leaves out --watch
	Confine  bool // Wrap adds --confine, also to entries that are wrapped already
	Out, Err io.Writer
}

// Wrap puts the proxy in front of each stdio server.
func Wrap(opts Options) error {
	self, err := selfPath()
	if err != nil {
		return err
	}
	if opts.Confine {
		if err := sandbox.Probe().CanConfine(); err != nil {
			return fmt.Errorf("--confine: %w", err)
		}
	}
	r := &run{Options: opts, self: self}
	return r.each(r.wrap)
}

// Unwrap gives each wrapped server its own command back.
func Unwrap(opts Options) error {
	r := &run{Options: opts}
	r.self, _ = selfPath() // only to recognize a renamed binary
	return r.each(r.unwrap)
}

// List says of each of the user's servers whether it is wrapped, and in which
// mode. What is wrong with one is part of the list, not an error.
func List(w io.Writer, file *config.File) {
	r := &run{Options: Options{Config: file, Out: w, Err: w}}
	r.self, _ = selfPath()
	_ = r.each(r.list)
}

type run struct {
	Options
	self   string
	notes  []string // for the end of the report
	names  []string // of all the servers in the files
	failed bool
}

// A step deals with one stdio server, and says what came of it.
type step func(*clientconfig.File, *clientconfig.Server) string

func (r *run) each(do step) error {
	var locations []clientconfig.Location
	for _, path := range r.Files {
		locations = append(locations, clientconfig.Location{Path: path})
	}
	if len(locations) == 0 {
		locations = clientconfig.Find()
	}
	if len(locations) == 0 {
		say(r.Out, `No MCP client config found. For one in another place, run "sinkguard wrap FILE".`)
	}
	for _, location := range clientconfig.Distinct(locations) {
		if err := r.file(location, do); err != nil {
			r.failed = true
			say(r.Err, "sinkguard: "+err.Error()+" (left alone)")
		}
	}
	for _, name := range r.Servers {
		if !slices.Contains(r.names, name) {
			r.failed = true
			say(r.Err, fmt.Sprintf("sinkguard: no server is named %q%s", name, lint.Hint(name, r.names)))
		}
	}
	if len(r.notes) > 0 {
		say(r.Out, "")
	}
	for _, note := range r.notes {
		say(r.Out, note)
	}
	if r.failed {
		return ErrIncomplete
	}
	return nil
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
	say(r.Out, heading)
	for _, line := range lines {
		say(r.Out, line)
	}
	if location.Shared && f.Changed() && slices.ContainsFunc(f.Servers, r.startsSelf) {
		say(r.Out, "  This project file now names a path on this machine: unwrap it before you share it.")
	}
	_, _ = io.WriteString(r.Out, text.Block(diff))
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
			outcome = "skipped: the entry has no command to wrap, as with a server that the client or an extension " +
				"brings"
		case clientconfig.Malformed:
			outcome = r.fail("left alone", errors.New(s.Problem))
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
	if inv, ok := r.recognize(f, s); ok {
		wrapped := "already wrapped"
		if r.addConfine(f, s, inv) {
			wrapped, inv.confine = r.did("wrapped"), true
		}
		outcome := r.describe(s.Name, inv, wrapped)
		if r.Explicit && inv.command == "proxy" && !sameFile(inv.config, r.Config.Path) {
			outcome += "; it does not use this --config, so unwrap it first"
		}
		return outcome
	}
	if s.Sets("sandboxEnabled") {
		return inSandbox
	}
	argv, err := s.Words()
	if err != nil {
		return r.fail("not wrapped", err)
	}
	inv := invocation{program: r.self, name: asArgument(s.Name), server: argv, presets: presetsFor(argv),
		fallback: movedConfigPath(f, s)}
	// A config that only our own environment leads to has to be named as well.
	if r.Explicit || r.Config.Path != cmp.Or(inv.fallback, usualConfigPath()) {
		inv.config = r.Config.Path
	}
	inv.watch, inv.confine = r.watches(s.Name, argv), r.confines(s.Name, inv)
	m, err := statusOf(inv)
	if err == nil {
		err = f.Wrap(s, inv.prefix())
	}
	if err != nil {
		return r.fail("not wrapped", err)
	}
	r.note(m.next)
	r.recommendConfine(s.Name, inv)
	if inv.confine {
		return r.did("wrapped") + confinement(inv) + ", " + m.summary
	}
	return r.did("wrapped") + ", " + m.summary
}

func (r *run) unwrap(f *clientconfig.File, s *clientconfig.Server) string {
	inv, ok := r.recognize(f, s)
	switch {
	case !ok:
		return "not wrapped"
	case inv.command != "proxy":
		return ownEntry
	case len(inv.others) > 0:
		return "kept: unwrapping would lose its " + strings.Join(inv.others, " and ") + "; edit it by hand"
	case !inv.hasOurForm(s):
		return "kept: it is not in the form that wrap writes; edit it by hand"
	}
	if err := f.Unwrap(s, inv.upstream); err != nil {
		return r.fail("kept", err)
	}
	return r.did("unwrapped") + " (was: " + strings.Join(inv.prefix()[1:], " ") + ")"
}

func (r *run) list(f *clientconfig.File, s *clientconfig.Server) string {
	if inv, ok := r.recognize(f, s); ok {
		return r.describe(s.Name, inv, "wrapped")
	}
	if s.Sets("sandboxEnabled") {
		return inSandbox
	}
	r.note(`Run "sinkguard wrap" to guard the servers that are not wrapped.`)
	return "not wrapped"
}

const (
	ownEntry  = "skipped: sinkguard's own shell tool"
	inSandbox = "skipped: it runs in VS Code's sandbox, where the proxy could not write its audit log"
)

// describe says how an entry that already starts sinkguard stands.
func (r *run) describe(name string, inv invocation, wrapped string) string {
	if inv.command != "proxy" {
		return ownEntry
	}
	if filepath.IsAbs(inv.program) && !inv.launched && !sameFile(inv.program, r.self) {
		wrapped += " by " + inv.program
		if _, err := os.Stat(inv.program); err != nil {
			return wrapped + ", which is missing, so the server cannot start; run unwrap, then wrap"
		}
	}
	if inv.confine && !inv.launched {
		if err := sandbox.Probe().CanConfine(); err != nil {
			return r.fail(wrapped+" with --confine, so it cannot start", err)
		}
		wrapped += confinement(inv)
	}
	if slices.Contains(inv.others, "--servers") {
		return wrapped + ", as a proxy for several servers, each in the mode that the config gives it"
	}
	if inv.launched && inv.config != "" {
		if _, err := os.Stat(inv.config); err != nil { // it may be in a container, or WSL
			return wrapped + ", in the mode that " + inv.config + " sets"
		}
	}
	m, err := statusOf(inv)
	if err != nil {
		return r.fail(wrapped+", but it cannot start", err)
	}
	r.note(m.next)
	r.recommendConfine(name, inv)
	return wrapped + ", " + m.summary
}

func (r *run) recognize(f *clientconfig.File, s *clientconfig.Server) (invocation, bool) {
	argv, err := s.Words()
	if err != nil || s.Argv[0] == r.self {
		argv = s.Argv
	}
	inv, ok := recognize(argv, r.self)
	inv.fallback = movedConfigPath(f, s)
	return inv, ok
}

func (r *run) startsSelf(s *clientconfig.Server) bool { return len(s.Argv) > 0 && s.Argv[0] == r.self }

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

func (r *run) note(text string) {
	if text != "" && !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func say(w io.Writer, line string) { _, _ = fmt.Fprintln(w, text.Line(line)) }
