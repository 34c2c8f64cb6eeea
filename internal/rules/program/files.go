package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// each says that every operand is a path with one use.
func each(u Use) func(*Facts) {
	return func(f *Facts) { f.use(u, f.Args.Operands) }
}

// afterText is like each, but the first operand is a pattern or a mode, unless
// one of the options stands in for it.
func afterText(u Use, options ...string) func(*Facts) {
	return func(f *Facts) {
		operands := f.Args.Operands
		if len(operands) > 0 && !f.Args.Has(options...) {
			operands = operands[1:]
		}
		f.use(u, operands)
	}
}

// toLast says that the last operand is written, unless an option names the
// target, and that the others have the given use.
func toLast(u Use) func(*Facts) {
	return func(f *Facts) {
		operands := f.Args.Operands
		if o := f.Args.Find("--target-directory"); o != nil {
			f.Paths = append(f.Paths, Path{o.Value, Writes, operands})
		} else if n := len(operands) - 1; n > 0 {
			f.Paths = append(f.Paths, Path{operands[n].Word, Writes, operands[:n]})
			operands = operands[:n]
		}
		f.use(u, operands)
	}
}

// inOut is for filters whose second operand is their output.
func inOut(f *Facts) {
	for i, o := range f.Args.Operands {
		f.MayWrite = f.MayWrite || o.Many
		if i == 0 || o.Is("-") {
			f.path(o.Word, Reads)
		} else {
			f.path(o.Word, Writes)
			f.raise(Write)
		}
	}
}

func cat(f *Facts) {
	files := f.Args.Operands
	f.Copies = len(files) == 0 || index(f.Args.Words, "-", "/dev/stdin") >= 0
	f.use(Reads, files)
}

func tee(f *Facts) {
	f.Copies = true
	f.use(Saves, f.Args.Operands)
}

func jq(f *Facts) {
	for _, o := range f.Args.Options {
		if o.Name == "--slurpfile" || o.Name == "--rawfile" {
			f.path(f.Args.Words[o.End-1], Reads)
		}
	}
	if f.Args.Has("--args", "--jsonargs") {
		afterText(Mentions, "--from-file")(f)
	} else {
		afterText(Reads, "--from-file")(f)
	}
}

func dd(f *Facts) {
	for _, o := range f.Args.Operands {
		switch a, _ := assignment(o.Word); a.Name.Text {
		case "if":
			f.path(a.Value, Reads)
		case "of":
			f.path(a.Value, Writes)
		}
	}
}

func ln(f *Facts) {
	if f.Links = true; len(f.Args.Operands) == 1 && !f.Args.Has("--target-directory") {
		f.Paths = append(f.Paths, Path{here, Writes, f.Args.Operands})
	}
}

func cp(f *Facts) {
	f.Links = f.Args.Has("--symbolic-link", "--link")
	if f.Args.Has("--no-target-directory", "--parents") {
		unpacksToLast(f)
	}
}

// unpacksToLast is for a copy whose files do not simply keep their names in the target.
func unpacksToLast(f *Facts) {
	if i := slices.IndexFunc(f.Paths, func(p Path) bool { return p.From != nil }); i >= 0 {
		f.Unpacks = []argv.Word{f.Paths[i].Word}
	}
}

// here is the working directory, and anywhere one that is not known.
var here, anywhere = argv.Word{Text: "."}, argv.Word{Open: true}

// unpacks is for archivers and patch, which create what their input says.
func unpacks(f *Facts) {
	switch o := f.Args.Find("-d"); {
	case f.Class == Read:
	case f.Name == "unzip" && o != nil:
		f.Unpacks = []argv.Word{o.Value}
	case f.Name == "unzip", f.Name == "patch":
		f.Unpacks = []argv.Word{here}
	default:
		f.Unpacks = []argv.Word{anywhere}
	}
}

var bundle = text.LazyRegexp(`^[a-zA-Z]+$`)

func tar(f *Facts) {
	// In a first word without a dash, as in "tar czf FILE", each letter is an option, and
	// those that take a value take the next word.
	if words := f.Args.Words; len(words) > 0 && !words[0].Open && bundle().MatchString(words[0].Text) {
		values := words[1:]
		for _, letter := range words[0].Text {
			o := f.syntax.Parse(append(argv.Literal("-"+string(letter)), values[:min(1, len(values))]...)).Options[0]
			f.Args.Options, values = append(f.Args.Options, o), values[o.End-1:]
			f.option(o)
		}
	}
	if o := f.Args.Find("--file"); o != nil && f.Args.Has("--create") {
		f.path(o.Value, Writes)
	}
	for _, o := range f.Args.Options {
		if o.Name == "--checkpoint-action" && (o.Value.Open || strings.HasPrefix(o.Value.Text, "exec")) {
			f.Opaque = "its checkpoint action runs a command"
		}
	}
	if _, stray := f.Args.Stray(); len(f.Dirs) > 1 && f.Args.Has("--extract") || stray && f.Class != Read {
		f.Unpacks = []argv.Word{anywhere}
	} else if f.Args.Has("--extract") {
		f.Unpacks = []argv.Word{here}
	}
}

// sysctl only prints, unless it is given a value or a file of them.
func sysctl(f *Facts) {
	sets := slices.ContainsFunc(f.Args.Words, func(w argv.Word) bool { return w.Open || strings.Contains(w.Text, "=") })
	if !sets && !f.Args.Has("--write", "--load", "--system") {
		f.Class = Read
	}
}
