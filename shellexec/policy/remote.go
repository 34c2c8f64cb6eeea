package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/text"
)

// This file holds what differs under [Remote].

var remoteProfiles = map[string]*profile{
	"":     {name: "remote", fallback: Deny},
	"open": {name: "open", fallback: Allow, classes: classes{program.Admin: Deny}},
}

// strictRemote reports whether a remote command line must be one that the rules can judge whole.
func (p *Policy) strictRemote() bool { return p.mode == Remote && p.profile.name != "open" }

// systemDirs hold the programs that a bare name finds, on Unix and Android.
var systemDirs = []string{"/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin",
	"/opt/homebrew/bin", "/system/bin", "/system/xbin", "/vendor/bin"}

// transparent lists what needs no rule of its own while it only starts a
// command, which is judged in turn.
var transparent = []string{"command", "builtin", "exec", "eval", "env", "timeout", "nice", "time", "stdbuf", "xargs",
	"busybox", "toybox", "sh", "bash", "dash", "ash", "mksh"}

// locateRemote places a program by the spelling of its path alone.
func locateRemote(spelled string) target {
	t := target{name: path.Base(spelled), remote: true}
	if !strings.Contains(spelled, "/") {
		return target{name: spelled, remote: true}
	}
	if t.path = spelled; !slices.Contains(systemDirs, strings.TrimSuffix(spelled, "/"+t.name)) {
		t.place = elsewhere
	}
	return t
}

// needsNoRule reports whether a command does nothing of its own.
func (j *judge) needsNoRule(c *call) bool {
	if j.mode != Remote {
		return !j.profile.pipesOnly
	}
	reads := slices.ContainsFunc(c.facts.Paths, func(p program.Path) bool { return p.Use != program.Mentions })
	if c.place != installed || c.facts.MayWrite || reads || len(c.facts.Dirs) > 0 {
		return false
	}
	return slices.Contains([]string{":", "break", "continue"}, c.name) ||
		c.facts.Starts() && slices.Contains(transparent, c.name)
}

func (j *judge) followRemote(c *call) {
	before := j.Verdict
	if j.strictRemote() {
		j.refuseUnseen(c)
	}
	j.follow(c)
	// "su 0 grep -c x" runs grep with Android's su, and x with one that takes options anywhere, so both are judged.
	if args := &c.facts.Args; before != Deny && j.Verdict == Deny && c.name == "su" && len(args.Operands) > 1 &&
		args.Operands[1].Index == 1 && !slices.Contains(transparent, args.Operands[1].Text) &&
		args.Has("--command", "--session-command", "--shell") {
		j.Suggestion = "Some kinds of su take a -c or -s after the command as their own, and run its value. " +
			"Quote the whole command: `su 0 sh -c 'COMMAND'` or `su -c 'COMMAND'`."
	}
}

// refuseUnseen refuses what a program would run or write out of sight of the rules.
func (j *judge) refuseUnseen(c *call) {
	switch {
	case c.name == "zsh" && c.facts.Starts():
		j.cannotFollow(c.text, "zsh has another syntax")
	case c.name == "exec" && c.facts.Args.Has("-a"), c.name == "env" && c.facts.Args.Has("--argv0"):
		j.cannotFollow(c.text, "busybox and toybox pick their program by the name that they are given")
	case strings.HasSuffix(c.name, "sh") && len(c.facts.Scripts) > 0 && slices.ContainsFunc(c.words[1:], setsKeyword):
		j.cannotFollow(c.text, "the shell's -k option turns arguments into variables")
	case c.facts.Class == program.Run && c.facts.Program.OnlyReads():
		j.cannotFollow(c.text, "the program given to "+quote(c.name)+" may start commands or write files")
	case slices.ContainsFunc(c.facts.Outputs, isFile):
		j.refuse(c.text, Redirect,
			"The program given to "+quote(c.name)+" writes a file, which like a redirection is never allowed.",
			"Let the command print its output.")
	case c.facts.Interprets && c.facts.Args.Stray().Open:
		j.refuse(c.text, DisallowedArg,
			"An argument is not known in advance, and as an option it could give "+quote(c.name)+" another program.",
			"Quote each expansion, and put `--` before the file names.")
	case evaluates(c.name, c.words[1:]):
		j.cannotFollow(c.text,
			"a shell may evaluate an argument of "+quote(c.name)+" as arithmetic, which can run commands")
	}
}

var (
	number     = text.LazyRegexp(`^[-+]?\d*$`)
	keyword    = text.LazyRegexp(`^(-\w*k\w*|keyword)$`)
	comparison = text.LazyRegexp(`^-(eq|ne|lt|le|gt|ge|v|t)$`)

	// integers are the variables whose values bash or mksh evaluate on assignment.
	integers = []string{"RANDOM", "SRANDOM", "OPTIND", "SECONDS", "LINENO", "HISTCMD", "HISTSIZE", "COLUMNS", "LINES",
		"TMOUT", "BASHPID", "PGRP", "PPID", "USER_ID", "KSHEGID", "KSHGID", "KSHUID", "MAILCHECK"}
)

const evaluatesAssignment = "a shell may evaluate the assignment as arithmetic, which can run commands"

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

// isFile reports whether a target may be other than the devices that every system has.
func isFile(target argv.Word) bool {
	return !target.Is("/dev/null") && !target.Is("/dev/stdout") && !target.Is("/dev/stderr")
}
