package policy

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/text"
)

// This file holds what differs under [Remote].

var remoteProfiles = map[string]*profile{
	"":     {name: "remote"},
	"open": {name: "open", classes: map[program.Class]Verdict{program.Admin: Deny}},
}

func newRemote(c Config) (*Policy, error) {
	p := &Policy{profile: remoteProfiles[c.Profile], mode: Remote, noListener: true, fallback: Allow, writes: Deny}
	if p.profile == nil {
		return nil, &ConfigError{"profile", fmt.Errorf(`%q is not a profile for a server's commands; use "open"`,
			c.Profile)}
	}
	if p.strictRemote() {
		p.fallback = Deny
	}
	p.fallback = cmp.Or(c.Default, p.fallback)
	return p.withRules(c)
}

// strictRemote reports whether a remote command line must be one that the rules can
// judge whole.
func (p *Policy) strictRemote() bool { return p.profile == remoteProfiles[""] }

// systemDirs hold the programs that a bare name finds, on Unix and Android.
var systemDirs = strings.Fields(`/bin /sbin /usr/bin /usr/sbin /usr/local/bin /usr/local/sbin /opt/homebrew/bin
	/system/bin /system/xbin /vendor/bin`)

// transparent lists what needs no rule of its own while it only starts a
// command, which is judged in turn.
var transparent = strings.Fields("command builtin exec eval env timeout nice time stdbuf xargs busybox toybox sh " +
	"bash dash ash mksh")

// allowKey names the setting that a refusal points the user to.
func (p *Policy) allowKey() string {
	if p.mode == Remote {
		return "commands.allow"
	}
	return "shell.allow"
}

// locateRemote places a program by the spelling of its path alone.
func locateRemote(spelled string) target {
	t := target{name: path.Base(spelled)}
	if !strings.Contains(spelled, "/") {
		return target{name: spelled}
	}
	if t.path = spelled; !slices.Contains(systemDirs, strings.TrimSuffix(spelled, "/"+t.name)) {
		t.place = elsewhere
	}
	return t
}

// coversRemote is [rule.covers] for a rule with a path that cannot be looked up.
func (r *rule) coversRemote(t target, broad bool) bool {
	if broad && !r.name.Wild() {
		return true
	}
	// Where ".." leads depends on symlinks.
	climbs := slices.Contains(strings.Split(t.path, "/"), "..")
	return t.path != "" && (broad || !climbs) && r.path.Matches(path.Clean(t.path))
}

// needsNoRule reports whether a command does nothing of its own.
func (j *judge) needsNoRule(t target, facts *program.Facts) bool {
	if j.mode != Remote {
		return !j.profile.pipesOnly
	}
	reads := slices.ContainsFunc(facts.Paths, func(p program.Path) bool { return p.Use != program.Mentions })
	if t.place != installed || facts.MayWrite || reads || len(facts.Dirs) > 0 {
		return false
	}
	return slices.Contains([]string{":", "break", "continue"}, t.name) ||
		facts.Starts() && slices.Contains(transparent, t.name)
}

// followRemote refuses what a program would run or write out of sight of the rules.
func (j *judge) followRemote(c call, t target, facts *program.Facts) {
	_, stray := facts.Args.Stray()
	switch {
	case t.name == "zsh" && facts.Starts():
		j.cannotFollow(c.String(), "zsh has another syntax")
	case t.name == "exec" && facts.Args.Has("-a"), t.name == "env" && facts.Args.Has("--argv0"):
		j.cannotFollow(c.String(), "busybox and toybox pick their program by the name that they are given")
	case strings.HasSuffix(t.name, "sh") && len(facts.Scripts) > 0 && slices.ContainsFunc(c.words[1:], setsKeyword):
		j.cannotFollow(c.String(), "the shell's -k option turns arguments into variables")
	case facts.Class == program.Run && program.Lookup(t.name).OnlyReads():
		j.cannotFollow(c.String(), "the program given to "+quote(t.name)+" may start commands or write files")
	case slices.ContainsFunc(facts.Outputs, isFile):
		j.refuse(Redirect, c.String(),
			"The program given to "+quote(t.name)+" writes a file, which like a redirection is never allowed.",
			"Let the command print its output.")
	case facts.Interprets && stray:
		j.refuse(DisallowedArg, c.String(),
			"An argument is not known in advance, and as an option it could give "+quote(t.name)+" another program.",
			"Quote each expansion, and put `--` before the file names.")
	case evaluates(t.name, c.words[1:]):
		j.cannotFollow(c.String(),
			"a shell may evaluate an argument of "+quote(t.name)+" as arithmetic, which can run commands")
	}
}

// readsTwoWays reports whether a command is like "su 0 grep -c x". That runs grep
// with Android's su, and x with one that takes options anywhere, so both are judged.
func readsTwoWays(t target, facts *program.Facts) bool {
	operands := facts.Args.Operands
	return t.name == "su" && len(operands) > 1 && operands[1].Index == 1 &&
		!slices.Contains(transparent, operands[1].Text) && facts.Args.Has("--command", "--session-command", "--shell")
}

var (
	number     = text.LazyRegexp(`^[-+]?\d*$`)
	keyword    = text.LazyRegexp(`^(-\w*k\w*|keyword)$`)
	comparison = text.LazyRegexp(`^-(eq|ne|lt|le|gt|ge|v|t)$`)

	// integers are the variables whose values bash or mksh evaluate on assignment.
	integers = strings.Fields("RANDOM SRANDOM OPTIND SECONDS LINENO HISTCMD HISTSIZE COLUMNS LINES TMOUT BASHPID " +
		"PGRP PPID USER_ID KSHEGID KSHGID KSHUID MAILCHECK")
)

func setsKeyword(w argv.Word) bool { return keyword().MatchString(w.Text) }

func isNumber(w argv.Word) bool { return !w.Open && number().MatchString(w.Text) }

// evaluates reports whether a builtin may read unknown text as arithmetic, where
// a subscript such as a[$(cmd)] runs cmd.
func evaluates(name string, args []argv.Word) bool {
	switch name {
	case "let":
		return true
	case "break", "continue", "return", "exit", "shift":
		return slices.ContainsFunc(args, func(w argv.Word) bool { return !isNumber(w) })
	case "printf":
		return len(args) > 1 && args[0].MaybeOption() || len(args) > 0 && args[0].Many // it may be -v
	case "unset", "ulimit":
		return slices.ContainsFunc(args, func(w argv.Word) bool { return w.Open || strings.Contains(w.Text, "[") })
	case "declare", "typeset", "local":
		return slices.ContainsFunc(args, func(w argv.Word) bool {
			return strings.HasPrefix(w.Text, "-") || w.Open && w.Text == ""
		})
	case "test", "[":
		for i, w := range args {
			numeric := comparison().MatchString(w.Text) &&
				(i > 0 && !isNumber(args[i-1]) || i+1 < len(args) && !isNumber(args[i+1]))
			if w.Many && !w.Glob || numeric || w.Open && i > 0 && args[i-1].Open {
				return true
			}
		}
	}
	return false
}

// assignRemote refuses an assignment that a shell would evaluate.
func (j *judge) assignRemote(a program.Assignment) {
	if a.Name.Open || strings.Contains(a.Name.Text, "[") ||
		slices.Contains(integers, a.Name.Text) && !isNumber(a.Value) {
		j.cannotFollow(show(a.Name.String()+"=…"),
			"a shell may evaluate the assignment as arithmetic, which can run commands")
	}
}

// openRemote judges the target of a redirection.
func (j *judge) openRemote(file argv.Word) {
	if j.strictRemote() && isFile(file) {
		j.refuse(Redirect, file.String(), "A redirection to or from a file is never allowed.",
			"Let the command print its output, and name input files as arguments. `2>&1` and `>/dev/null` are fine.")
	}
}

// isFile reports whether a target may be other than the devices that every system has.
func isFile(target argv.Word) bool {
	return !target.Is("/dev/null") && !target.Is("/dev/stdout") && !target.Is("/dev/stderr")
}
