package program

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// A Report lists the places in one command line where outside text would do harm.
type Report struct {
	// Args is the command line, starting with the program's base name. The
	// positions below are indexes into it.
	Args []string
	// Options are those that write a file or run a program.
	Options []UnsafeOption
	// Packages are the specs that an installer is given.
	Packages []Package
	// Operands are those that the program would read as options if they started
	// with a dash. It is empty if none of the program's options can do harm.
	Operands []string
}

// An UnsafeOption is an option that writes a file or runs a program.
type UnsafeOption struct {
	Name     string // as the tables spell it; it holds no part of the value
	From, To int    // the arguments that hold it and its value
	Value    string
}

const (
	maxWrappers = 4   // commands within one another
	maxTried    = 256 // options whose effect is tried one by one; later ones count as unsafe
)

// Scan returns a report on a command whose words are all known, then one on each
// command that it is known to start, as "python -m pip" starts pip.
func Scan(args []string) []Report { return scan(args, 0) }

func scan(args []string, depth int) []Report {
	if len(args) < 2 || depth > maxWrappers {
		return nil
	}
	name := path.Base(args[0])
	if Unversioned(name) == "node" && nodeInstaller().MatchString(args[1]) {
		return scan(slices.Concat(nodeInstaller().FindStringSubmatch(args[1])[1:2], args[2:]), depth+1)
	}
	f := Inspect(name, argv.Literal(args[1:]...))
	r := Report{Args: append([]string{name}, args[1:]...), Options: f.unsafeOptions(), Packages: f.packages()}
	if p := f.Program; p.class != Read && p.class != Neutral || p.writable || len(p.cases) > 0 {
		end := slices.Index(args, "--")
		for _, o := range f.Args.Operands {
			if end < 0 || o.Index+1 < end {
				r.Operands = append(r.Operands, o.Text)
			}
		}
	}
	reports := []Report{r}
	for _, inner := range f.Commands {
		if inner.Kind == Fallback || slices.ContainsFunc(inner.Words, func(w argv.Word) bool { return w.Open }) {
			continue
		}
		words := make([]string, len(inner.Words))
		for i, w := range inner.Words {
			words[i] = w.Text
		}
		reports = append(reports, scan(words, depth+1)...)
	}
	return reports
}

// SkipWrappers returns the index in args of the program that does the work, which is 2
// for "timeout 5 make". args is not empty.
func SkipWrappers(args []string) (n int) {
	for range maxWrappers {
		name := path.Base(args[n])
		if Lookup(name).class != Neutral {
			break
		}
		inner := Inspect(name, argv.Literal(args[n+1:]...)).Commands
		if len(inner) != 1 || len(inner[0].Words) >= len(args)-n || inner[0].Words[len(inner[0].Words)-1].Open {
			break
		}
		n = len(args) - len(inner[0].Words)
	}
	return n
}

func (f *Facts) unsafeOptions() (found []UnsafeOption) {
	p, a, effects, own := f.Program, &f.Args, f.effects(), f.ownWords()
	for n, o := range a.Options {
		if o.End <= o.Index || !strings.HasPrefix(a.Words[o.Index].Text, "-") {
			continue // not written as an option, as in "tar czf"
		}
		if o.Index > own {
			break
		}
		word := a.Words[o.Index].Text
		u := UnsafeOption{Name: o.Name, From: o.Index + 1, To: o.End + 1, Value: o.Value.Text}
		if !o.Declared && !strings.Contains(word, "=") && o.End < len(a.Words) &&
			(a.Words[o.End].Is("-") || !strings.HasPrefix(a.Words[o.End].Text, "-")) {
			u.To, u.Value = u.To+1, a.Words[o.End].Text // it may take a value
		}
		switch listed := p.listed(word, o, u.Value); {
		case len(found) > 0 && found[len(found)-1].From == u.From:
			continue
		case stream().MatchString(u.Value) &&
			(o.Role == argv.Output || outputOption().MatchString(strings.TrimSuffix(word, "="+u.Value))):
			continue
		case listed != "":
			u.Name = listed
		case o.Role == argv.Output, o.Role == argv.Script, o.Role == argv.Program:
		case (f.Class == Install || isSSH(f.called)) && namesHelper(f.called, a.Words[u.From-1:u.To-1]):
		case !o.Declared && p.soundsUnsafe(a, n, u):
		case n+1 < len(a.Options) && a.Options[n+1].Index == o.Index:
			continue // a word of several letters is tried once, at its last
		case effects > 0 && (n >= maxTried || f.without(o).effects() < effects):
		default:
			continue
		}
		found = append(found, u)
	}
	return found
}

// listed returns the name in the row's unsafe list that matches o, or "". word holds o.
func (p *Program) listed(word string, o argv.Option, value string) string {
	name, _, _ := strings.Cut(word, "=")
	if o.Declared || p.Syntax.SingleDash {
		name = o.Name
	}
	for _, listed := range p.unsafe {
		start := strings.TrimRight(listed, "*/")
		if (name == start || strings.HasSuffix(listed, "*") && strings.HasPrefix(name, start)) &&
			(!strings.HasSuffix(listed, "/") || pathLike().MatchString(value)) {
			return start
		}
	}
	return ""
}

// effects counts the signs that a command writes files or runs code, other than by its operands.
func (f *Facts) effects() int {
	n := len(f.Commands) + len(f.Scripts) + len(f.Lines) + len(f.Outputs)
	for _, sign := range []bool{f.Opaque != "", f.raisedToRun, f.Class == Write && f.Program.OnlyReads()} {
		if sign {
			n++
		}
	}
	return n
}

// without inspects a command with o replaced by an option that does nothing. The
// difference shows what o does, whichever part of the tables knows of it.
func (f *Facts) without(o argv.Option) *Facts {
	return Inspect(f.called, slices.Concat(f.Args.Words[:o.Index], argv.Literal("--none=x"), f.Args.Words[o.End:]))
}

var (
	outputOption = text.LazyRegexp(`(?i)^-o$|^--?(out|output|log|report|result)([-_]?(file|dir|directory|path))?$`)
	runOption    = text.LazyRegexp(`^--(exec|eval|[\w-]+-(cmd|command|launcher)(-prefix)?)$`)
	pathLike     = text.LazyRegexp(`^[^={]*(/|\w\.\w{1,5}$)`)
	stream       = text.LazyRegexp(`^(-|/dev/(null|stdout|stderr))$`)
	sshValue     = text.LazyRegexp(`^-.*[BbcDEeFIiJLlmOoPpQRSWw]$`) // the next word may be its value
)

// soundsUnsafe reports whether the nth option, which the tables do not know, has a name that commonly
// means a program to run, or a file to write and a path for its value, unlike "--output json".
func (p *Program) soundsUnsafe(a *argv.Args, n int, u UnsafeOption) bool {
	if n > 0 {
		before := a.Options[n-1]
		if !before.Declared && before.End == u.From-1 && before.Value.Text == "" {
			return false // it may be that option's value
		}
	}
	name, value := u.Name, u.Value
	if word := a.Words[u.From-1].Text; strings.EqualFold(name, "-o") {
		if !strings.HasPrefix(word, "-o") || p.class == Read || p.class == Write {
			return false // as in grep -o and unzip -o
		}
		value = cmp.Or(strings.TrimPrefix(word[len(name):], "="), value)
	}
	return outputOption().MatchString(name) && pathLike().MatchString(value) ||
		runOption().MatchString(name) && value != ""
}

// ownWords returns how many arguments come before those of the script or command that the program runs.
func (f *Facts) ownWords() int {
	a := &f.Args
	if f.Program.Syntax.Ordered && len(a.Operands) > 0 {
		return a.Operands[0].Index
	}
	if (f.called == "docker" || f.called == "podman") && f.verb(0, "exec", "run") && len(a.Operands) > 1 {
		return a.Operands[1].Index
	}
	if f.called == "ssh" { // it takes options after the host too
		operands := slices.DeleteFunc(slices.Clone(a.Operands), func(o argv.Operand) bool {
			return o.Index > 0 && sshValue().MatchString(a.Words[o.Index-1].Text)
		})
		if len(operands) > 1 {
			return operands[1].Index
		}
	}
	return len(a.Words)
}

// A Package is a spec such as name@1.2 or name>=1.2 that an installer is given.
type Package struct {
	Index int // of the argument that ends with it
	// Name and Version are the offsets in that argument at which those parts start.
	Name, Version int
}

// installers take package specs in the syntax of npm or of pip.
var installers = []string{"npm", "npx", "pnpm", "pnpx", "yarn", "corepack", "bun", "bunx", "pip", "pipx", "uv", "uvx"}

var (
	// nodeInstaller matches the script that node runs for one of them.
	nodeInstaller = text.LazyRegexp(`(?:^|/)(npm|npx|pnpm|pnpx|yarn)(?:-cli|-[\d.]+)?(?:\.c?js)?$`)
	// specStart matches up to the version part, in an operand or in an option that takes a spec.
	specStart = text.LazyRegexp(
		`^(--(?:package|with|from|spec)=)?(?:@[\w.-]+/)?\w[\w.-]*\s*(?:\[[^\]]*\])?\s*(?:@|===?|[~!<>]=|[<>])\s*`)
)

// packages returns the specs that a command installs or runs.
func (f *Facts) packages() (found []Package) {
	// After an option that the tables do not know, the subcommand is in doubt.
	fetches := f.Class == Install || f.Class == Network || f.Doubt != nil && f.Doubt.Class == Install ||
		f.verb(0, "pack", "exec", "ls", "explain", "why", "patch") || f.Args.Has("--package", "--with")
	if !fetches || !slices.Contains(installers, Unversioned(f.called)) {
		return nil
	}
	words := f.Args.Words
	if n := len(f.Commands); n > 0 {
		// The last place where the tool's name may stand. What follows are its own arguments.
		words = words[:min(len(words), len(words)-len(f.Commands[n-1].Words)+1)]
	}
	for i, w := range words {
		if m := specStart().FindStringSubmatch(w.Text); m != nil {
			found = append(found, Package{Index: i + 1, Name: len(m[1]), Version: len(m[0])})
		}
	}
	return found
}

// IsSource reports whether an installer reads a version part as a path, a URL, an
// alias or a git reference, and not as a version, a range or a tag.
func IsSource(version string) bool {
	version = strings.TrimSpace(version)
	return strings.ContainsAny(version, `/\:@`) || strings.HasPrefix(version, ".") ||
		argshape.IsArchive([]byte(version))
}
