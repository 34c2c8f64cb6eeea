package policy

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// rule is one of the user's rules, compiled.
type rule struct {
	Rule
	name  argv.Glob  // the program's base name, or the variable's name
	path  *argv.Glob // the program's absolute path, if the rule gives one
	value *argv.Glob // set if the rule is for a variable
	words []string
	args  argv.Pattern
	size  int // how specific it is: its words after the program, less one for a glob of programs
}

func (p *Policy) compile(into *[]rule, key Verdict, rules []Rule) error {
	for i, source := range rules {
		r := rule{Rule: source}
		if err := r.compile(p); err != nil {
			return &ConfigError{fmt.Sprintf("%s[%d]", key, i), fmt.Errorf("%q: %w", show(r.Pattern), err)}
		}
		*into = append(*into, r)
	}
	return nil
}

// plainVerbs are programs with no colon in any subcommand. After those, ":*" is another tool's way to end a rule.
var plainVerbs = strings.Fields("git gh npm docker kubectl cargo go pip uv terraform")

func (r *rule) compile(p *Policy) error {
	words, err := splitRule(r.Pattern)
	if err != nil {
		return err
	}
	glob := func(text string) *argv.Glob {
		g, bad := argv.NewGlob(text)
		err = cmp.Or(err, bad)
		return &g
	}
	first := words[0]
	name, value, assigns := strings.Cut(first, "=")
	switch short, suffixed := strings.CutSuffix(r.Pattern, ":*"); {
	case assigns && len(words) > 1:
		return errors.New("a variable and a command need a rule each")
	case assigns:
		r.value, r.name = glob(value), *glob(name)
		return err
	case strings.HasPrefix(first, "-"):
		return errors.New("a rule starts with a program, not an option")
	case suffixed && (!strings.Contains(short, " ") || len(words) == 2 && slices.Contains(plainVerbs, first)):
		return fmt.Errorf("a rule matches any further arguments already; write %q", short)
	case !strings.Contains(first, "/"):
	case p.mode == Remote:
		r.path = glob(path.Clean(first))
	case pattern.HasMeta(first, 0):
		r.path = glob(locateFile(workspace.Abs(pattern.QuoteMeta(p.root, 0), first)))
	default:
		r.path = glob(locateFile(workspace.Abs(p.root, first)))
	}
	if r.name = *glob(baseName(first)); err != nil {
		return err
	}
	// A closing "*" adds nothing: "git push *" is meant to match "git push" too.
	for r.words = words[1:]; len(r.words) > 0 && r.words[len(r.words)-1] == "*"; {
		r.words = r.words[:len(r.words)-1]
	}
	if r.args, err = program.Lookup(baseName(first)).Syntax.Compile(r.words); err != nil {
		return err
	}
	if r.size = r.args.Operands + r.args.Options; r.name.Wild() {
		r.size--
	}
	return nil
}

// splitRule splits a rule into words as a shell would, and removes their quotes.
func splitRule(text string) ([]string, error) {
	var words []string
	for w, err := range syntax.NewParser().WordsSeq(strings.NewReader(text)) {
		if err != nil {
			return nil, errors.New("a rule is one command's words: quote operators, and give each command of a " +
				"pipeline its own rule")
		}
		word := argv.Reader{Tilde: "~"}.Value(w)
		if word.Open {
			return nil, errors.New("a rule is not expanded: put $ in single quotes, or use a glob")
		}
		words = append(words, word.Text)
	}
	if len(words) == 0 || words[0] == "" {
		return nil, errors.New("the rule names no program")
	}
	return words, nil
}

// match matches r against a command. A broad match, for deny and ask rules,
// goes by the name alone, whatever the program's directory or version.
func (r *rule) match(t target, args *argv.Args, broad bool) argv.Match {
	named := r.name.Matches(t.name) || broad && r.name.Matches(program.Unversioned(t.name))
	// The glob in "scripts/*" may also take in directories, so there the path decides.
	if r.value != nil || !named && (r.path == nil || !r.name.Wild()) || !r.covers(t, broad) {
		return argv.No
	}
	p := r.args
	if r.name.Wild() && len(r.words) > 0 {
		// Each program that the glob takes in has its own options.
		if own, err := program.Lookup(t.name).Syntax.Compile(r.words); err == nil {
			p = own
		}
	}
	return p.Match(args, broad)
}

// outranks reports whether r is at least as specific as a case of the profile.
// Options do not stand in for a subcommand: "git -C app" says nothing of "git push".
func (r *rule) outranks(c program.Case) bool {
	return r.size >= c.Size && (r.args.Operands > 0 || !c.Verb)
}

func (r *rule) covers(t target, broad bool) bool {
	switch {
	case r.path == nil:
		return broad || t.place == installed || r.Pattern == "*"
	case t.path != "" && !t.remote:
		return r.path.Matches(locateFile(t.path)) || r.path.Matches(workspace.Resolve(t.path))
	case broad && !r.name.Wild():
		return true
	case t.remote:
		// It goes by the spelling, and where ".." leads depends on symlinks.
		climbs := slices.Contains(strings.Split(t.path, "/"), "..")
		return t.path != "" && (broad || !climbs) && r.path.Matches(path.Clean(t.path))
	case t.place != installed:
		return false
	}
	return r.path.Matches(lookPath(t.name))
}

// bestMatch returns the rule that matches most surely, and the most specific of those.
func bestMatch(rules []rule, match func(*rule) argv.Match) (best *rule, how argv.Match) {
	for i := range rules {
		r := &rules[i]
		if m := match(r); m > how || m == how && m != argv.No && r.size > best.size {
			best, how = r, m
		}
	}
	return best, how
}

// restricts reports whether the user has rules that deny or ask.
func (p *Policy) restricts() bool { return len(p.deny)+len(p.ask) > 0 }

// finding returns what one of the user's rules says.
func (r *rule) finding(v Verdict) finding {
	f := found(v, r.Pattern, "The rule "+quote(r.Pattern)+" needs approval for this command.", askUser)
	if v == Deny {
		f.Detail = "The rule " + quote(r.Pattern) + " denies this command."
		f.suggestion = "Do the work another way, or ask the user to run it."
	}
	f.explicit, f.suggestion = true, cmp.Or(r.Message, f.suggestion)
	return f
}

// mayMatch builds the finding on a command that may or may not match a restriction.
func mayMatch(key string) finding {
	return doubt(key, "An argument is not known in advance, so this may be "+quote(key)+".", writeArguments)
}

const writeArguments = "Write the arguments out, or use a `for` or `while read` loop in place of xargs or `sh -c`."
