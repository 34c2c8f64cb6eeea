package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

// toLast says that the last operand is written, unless an option names the
// target, and that the others have the given use.
func (f *Facts) toLast(u Use) {
	operands := f.Args.Operands
	if o := f.Args.Find("--target-directory"); o != nil {
		f.Paths = append(f.Paths, Path{o.Value, Writes, operands})
	} else if n := len(operands) - 1; n > 0 {
		f.Paths = append(f.Paths, Path{operands[n].Word, Writes, operands[:n]})
		operands = operands[:n]
	}
	f.use(u, operands)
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

// jq reads the second value of the options that take a name and a file.
func jq(f *Facts) {
	for _, o := range f.Args.Options {
		if o.Name == "--slurpfile" || o.Name == "--rawfile" {
			f.path(f.Args.Words[o.End-1], Reads)
		}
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
		f.unpacks(f.Paths[i].Word)
	}
}

// here is the working directory, and anywhere one that is not known.
var here, anywhere = argv.Word{Text: "."}, argv.Word{Open: true}

// unpacks is for programs that create in dir whatever their input says.
func (f *Facts) unpacks(dir argv.Word) {
	if f.Class != Read {
		f.Unpacks, f.InPlace = &dir, f.InPlace || dir == here
	}
}

var bundle = text.LazyRegexp(`^[a-zA-Z]+$`)

func tar(f *Facts) {
	// In a first word without a dash, as in "tar czf FILE", each letter is an option, and
	// those that take a value take the next word.
	if words := f.Args.Words; len(words) > 0 && !words[0].Open && bundle().MatchString(words[0].Text) {
		values := words[1:]
		for _, letter := range words[0].Text {
			spelled := append(argv.Literal("-"+string(letter)), values[:min(1, len(values))]...)
			o := f.Program.Syntax.Parse(spelled).Options[0]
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
	// -C says where the members are, but not where the archive is.
	dir, use := here, Reads
	if f.Args.Has("--extract") {
		use = Writes
	}
	for _, next := range f.Dirs {
		dir = under(dir, next)
		f.path(dir, use)
	}
	if use == Writes && len(f.Dirs) > 1 || f.Args.Stray().Open {
		f.unpacks(anywhere)
	} else if use == Writes {
		f.unpacks(dir)
	}
	f.Dirs = nil
	for _, member := range f.Args.Operands {
		f.path(under(dir, member.Word), Mentions)
	}
}

// under returns the path that name stands for in dir.
func under(dir, name argv.Word) argv.Word {
	if dir == here || strings.HasPrefix(name.Text, "/") {
		return name
	} else if dir.Open {
		return dir
	}
	name.Text = dir.Text + "/" + name.Text
	return name
}

// sysctl only prints, unless it is given a value or a file of them.
func sysctl(f *Facts) {
	sets := slices.ContainsFunc(f.Args.Words, func(w argv.Word) bool { return w.Open || strings.Contains(w.Text, "=") })
	if !sets && !f.Args.Has("--write", "--load", "--system") {
		f.Class = Read
	}
}
