// Package policy decides whether a shell script may run: allow, ask or deny.
//
// A script is judged whole, on its syntax tree, by [Policy.Script]. While bash runs
// it, [Policy.Command] judges each program that it starts and [Policy.Open] each
// file that it opens to write. Builtins and reads cannot be seen then, so the first
// judgement of those is final.
//
// The package runs nothing. It follows the programs that are known to start others,
// but it cannot see what an interpreter or a build tool does: that is for a sandbox
// to confine.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
)

// Config describes a policy. It is plain data, and the zero value is the
// workspace profile for the current directory.
type Config struct {
	// Profile is workspace (the default), readonly, pipeline or none.
	Profile string

	// Deny beats Ask, and Ask beats Allow. An Allow rule lifts a restriction of
	// the profile only if it is at least as specific.
	Allow, Ask, Deny []Rule

	// Default is for commands that no rule matches. If empty it is Ask, or Deny
	// in the pipeline profile.
	Default Verdict

	// Writes is for redirections to files, tee and [Policy.Open]. If empty it is Allow.
	Writes Verdict

	// Root is the workspace, which need not exist. Read and Write grant more
	// paths; Protect keeps paths read-only and Hide unreadable.
	Root                       string
	Read, Write, Protect, Hide []string

	// Mode says where the commands run.
	Mode Mode

	// NoListener says that the caller cannot see what a running script starts and
	// writes, and so will not call [Policy.Command] or [Policy.Open]. Whatever
	// cannot be judged beforehand then asks.
	NoListener bool
}

// Mode says where commands run, and so what the policy must check itself.
type Mode string

const (
	// Sandboxed commands run in a sandbox that enforces every rule on paths.
	Sandboxed Mode = ""

	// OwnLoopback is Sandboxed with a private loopback interface and no other
	// network. A client that names only loopback counts as local.
	OwnLoopback Mode = "own-loopback"

	// Landlock commands run in a sandbox that, with no listener, cannot hide or protect
	// files inside the workspace. An operand that names such a file is refused. It
	// implies NoListener.
	Landlock Mode = "landlock"

	// Unconfined commands run with no sandbox. Path operands are checked, and
	// interpreters, build tools and workspace programs ask.
	Unconfined Mode = "unconfined"

	// Remote commands are run by someone else, in an unknown POSIX shell, and are
	// not judged again after expansion. Only Allow, Ask, Deny and Default apply, and
	// Default is Deny if empty. Nothing is looked up on this machine. A redirection
	// to or from a file, a command that cannot be known in advance and syntax that
	// shells disagree on are always denied.
	//
	// With the Profile "open" they may be any bash, and Default is Allow if empty.
	// Privilege and system administration are denied, and a command that cannot be
	// known in advance asks. That stops mistakes; an interpreter can do anything.
	Remote Mode = "remote"
)

// Rule matches commands.
type Rule struct {
	// Pattern is a program, then words that match its leading operands in
	// order, then options that may stand anywhere: "git push --force". Words may
	// be globs. A pattern such as "PATH=*" matches an assignment instead.
	Pattern string `yaml:"rule"`

	// Message, if set, tells whoever is refused what to do instead.
	Message string `yaml:"message"`
}

// UnmarshalYAML reads a rule from its keys, or from its pattern alone.
func (r *Rule) UnmarshalYAML(unmarshal func(any) error) error {
	if unmarshal(&r.Pattern) == nil {
		return nil
	}
	type keys Rule
	return unmarshal((*keys)(r))
}

// Shell is the state in which a script starts, which earlier scripts may have left.
type Shell struct {
	Dir       string            // the working directory; the root if empty
	Env       []string          // as in [Command]
	Vars      []string          // the same for variables that are not exported
	Functions map[string]string // each function's definition, as "declare -f" prints it

	// Temp is the value of TMPDIR, if known.
	Temp string

	// Path is the value of PATH. If it is set, a program that does not exist needs
	// no approval, since bash will only report that.
	Path string
}

// Command is a program that is being started.
type Command struct {
	Args []string // the name as it was called, then the arguments
	Path string   // the file that is executed, if known
	Dir  string   // the working directory
	Env  []string // NAME=value for each exported variable that differs from the session's start
}

// Policy judges scripts and commands. It is safe for concurrent use.
type Policy struct {
	profile          *profile
	allow, ask, deny []rule
	fallback, writes Verdict
	mode             Mode
	noListener       bool
	hasHosts         bool // see WithHosts

	layout *workspace.Layout
	root   string
	read   []string
}

// ConfigError reports a key of a [Config] that cannot work.
type ConfigError struct {
	Key string // as a config file spells it: "profile", "deny[2]"
	Err error
}

// Error returns the key, then the fault.
func (e *ConfigError) Error() string { return e.Key + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *ConfigError) Unwrap() error { return e.Err }

// New builds a policy. A fault in the config is a [*ConfigError].
func New(c Config) (*Policy, error) {
	p := &Policy{mode: c.Mode, noListener: c.NoListener || c.Mode == Landlock || c.Mode == Remote, read: c.Read}
	switch c.Mode {
	case Sandboxed, OwnLoopback, Landlock, Unconfined:
		if p.profile = profileNamed(cmp.Or(c.Profile, "workspace")); p.profile == nil {
			err := fmt.Errorf("%q is not one of none, pipeline, readonly, workspace", c.Profile)
			return nil, &ConfigError{"profile", err}
		}
		p.layout = workspace.New(workspace.Config{
			Root: c.Root, Read: c.Read, Write: c.Write, Protect: c.Protect, Hide: c.Hide, Tracked: git.Tracked,
		})
		p.root, p.writes = p.layout.Root(), cmp.Or(c.Writes, Allow)
	case Remote:
		if p.profile, p.writes = remoteProfiles[c.Profile], Deny; p.profile == nil {
			err := fmt.Errorf(`%q is not a profile for a server's commands; use "open"`, c.Profile)
			return nil, &ConfigError{"profile", err}
		}
	default:
		return nil, &ConfigError{"mode", fmt.Errorf("%q is not a mode", c.Mode)}
	}
	p.fallback = cmp.Or(c.Default, p.profile.fallback)
	err := cmp.Or(checkVerdict("default", p.fallback), checkVerdict("writes", p.writes),
		p.compile(&p.allow, Allow, c.Allow), p.compile(&p.ask, Ask, c.Ask), p.compile(&p.deny, Deny, c.Deny))
	if err != nil {
		return nil, err
	}
	return p, nil
}

// WithHosts returns the policy for a call that the sandbox lets reach some hosts and no
// others. In the mode [OwnLoopback], downloads and package installs then need no approval.
func (p *Policy) WithHosts() *Policy {
	with := *p
	with.hasHosts = p.mode == OwnLoopback
	return &with
}

func checkVerdict(key string, v Verdict) error {
	if v != Allow && v != Ask && v != Deny {
		return &ConfigError{key, fmt.Errorf("%q is not one of allow, ask, deny", v)}
	}
	return nil
}

// Script judges a bash script that would start in dir, or in the root if dir is
// empty. An allowed script still needs [Policy.Command] and [Policy.Open] as it runs.
func (p *Policy) Script(src, dir string) Decision { return p.ScriptIn(src, Shell{Dir: dir}) }

// ScriptIn is [Policy.Script] for a shell that keeps state between scripts.
func (p *Policy) ScriptIn(src string, sh Shell) Decision {
	j := p.newJudge(sh)
	switch s, err := parse(src); {
	case errors.Is(err, errTooLong) && p.mode == Remote:
		j.refuse("", Limit, fmt.Sprintf(tooLong, len(src)), "Send it in several calls.")
	case errors.Is(err, errTooLong):
		j.refuse("", Limit, fmt.Sprintf(tooLong, len(src)),
			"Send it in several calls, or write large content with write_file.")
	case errors.Is(err, errTooDeep):
		j.overLimit(tooDeep)
	case err != nil:
		j.refuse("", Syntax, "The script is not valid bash: "+show(err.Error())+".", "Correct it and send it again.")
	case p.strictRemote() && !j.isPortable(s), p.profile.pipesOnly && !j.isPipeline(s):
	default:
		j.known = p.knownVariables(sh)
		j.session(s, sh)
		if j.setsKnown && (strings.ContainsAny(src, "~$") || len(j.Functions) > 0) {
			j = p.newJudge(sh)
			j.session(s, sh)
		}
	}
	return j.decision()
}

// Unparsed judges a script that [Policy.Script] refused with [Syntax], but that bash
// accepts. It asks at least; the statements before the parser's error may deny it.
func (p *Policy) Unparsed(src string) Decision {
	j := p.newJudge(Shell{})
	if p.profile.pipesOnly {
		j.refuse(show(src), DisallowedCmd, onlyPipes, onePipeline)
		return j.decision()
	}
	_, err := parse(src)
	f := j.unknowable(show(src), "the policy's parser rejects it ("+show(fmt.Sprint(err))+")")
	f.suggestion = "Write that part in plainer bash, or save the script to a file and run that."
	j.changes, j.RunsCode = true, true
	j.add(show(src), f)
	start, _ := leadingStatements(src)
	if s, err := parse(start); err == nil {
		j.script(s)
	}
	return j.decision()
}

// Command judges a program that the script's own shell is starting. It assumes
// that [Policy.Script] has seen what the script feeds to a shell's standard input.
func (p *Policy) Command(c Command) Decision {
	j := p.newJudge(Shell{Dir: c.Dir})
	if len(c.Args) == 0 {
		return j.decision()
	}
	j.expanded, j.noRecheck = p.mode != Remote, p.mode == Remote
	j.budget += argumentAllowance * len(c.Args) // a glob may have matched any number of files
	words := argv.Literal(c.Args...)
	if c.Path != "" {
		j.inherit(c.Env)
		j.searchPath = cmp.Or(changedPath(c.Env), os.Getenv("PATH"))
		if j.mode == Unconfined { // the cd that led here was not seen
			j.checkPath(showWords(words), argv.Word{Text: j.dir}, program.Reads, true)
		}
		if !j.names(c.Args[0], c.Path) {
			// After "exec -a" or "hash -p". A program such as busybox goes by the name all the same.
			j.command(call{words: slices.Clone(words), kind: program.Fallback})
			words[0].Text = c.Path
		}
	}
	j.command(call{words: words, found: c.Path})
	return j.decision()
}

// Started judges a program that another one is starting, such as make. Args[0]
// is its file as that one named it, and Path the file with symlinks resolved.
//
// The verdict is Deny by a deny rule, or by the profile for a command that gains
// privilege or administers the system. Otherwise it is Allow: a build runs many
// programs that no rule knows, and nobody can be asked in the middle of one.
// Wrappers are not followed, since what they start comes here in its turn.
func (p *Policy) Started(c Command) Decision {
	j := p.newJudge(Shell{Dir: c.Dir})
	if j.expanded = true; len(c.Args) > 0 {
		j.started(c.Args, c.Path)
		// Git takes the verb from its own name, and starts nothing more that would come here.
		if verb, ok := strings.CutPrefix(baseName(c.Args[0]), "git-"); ok && j.Verdict != Deny {
			j.started(slices.Concat([]string{"git", verb}, c.Args[1:]), c.Path)
		}
	}
	return j.decision()
}

// Open judges reading or writing the file at an absolute path, for a
// redirection after expansion or a tool that writes files.
func (p *Policy) Open(path string, write bool) Decision {
	j := p.newJudge(Shell{})
	j.open(argv.Word{Text: path}, write)
	return j.decision()
}
