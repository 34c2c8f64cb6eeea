package program

import (
	"path"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// findValue says what the word after one of find's primaries is.
func findValue(primary string) argv.Role {
	switch primary {
	case "-name", "-iname", "-path", "-ipath", "-wholename", "-iwholename", "-regex", "-iregex", "-lname", "-ilname",
		"-type", "-xtype", "-printf", "-perm", "-size", "-user", "-group", "-uid", "-gid", "-maxdepth", "-mindepth",
		"-mtime", "-mmin", "-atime", "-amin", "-ctime", "-cmin", "-newermt", "-regextype", "-links", "-inum":
		return argv.Text
	case "-newer", "-anewer", "-cnewer", "-samefile", "-files0-from":
		return argv.Input
	case "-fprint", "-fprint0", "-fprintf", "-fls":
		return argv.Output
	}
	return argv.Flag
}

// foundFile stands for a path that find or fd hands to a command.
var foundFile = argv.Word{Open: true, Final: true, Operand: true, Glob: true}

func find(f *Facts) {
	starts, words := findStarts(f.Args.Words)
	found := foundFile
	if len(starts) == 1 && !starts[0].Open {
		found.Text = starts[0].Text
	}
	var removes, filtered, negated bool
	for i := 0; i < len(words); i++ {
		w := words[i]
		switch role := findValue(w.Text); {
		case w.Open:
		case w.Text == "-delete":
			removes = true
			f.raise(Write)
		case w.Text == "-exec", w.Text == "-execdir", w.Text == "-ok", w.Text == "-okdir":
			command, many := findCommand(words[i+1:])
			i += len(command) + 1
			found.Many = many
			f.start(Certain, substitute(command, "{}", found))
			removes = removes || len(command) > 0 && slices.Contains([]string{"rm", "mv"}, path.Base(command[0].Text))
		case role != argv.Flag && i+1 < len(words):
			i++
			f.option(argv.Option{Role: role, Value: words[i]})
			filtered = filtered || sparesGit(w.Text, words[i], negated)
		case w.Text == "-writable":
			f.MayWrite = true
		case w.Text == "-empty":
			filtered = true
		}
		negated = w.Text == "!" || w.Text == "-not"
	}
	for _, start := range starts {
		if !removes {
			f.path(start, Lists)
			continue
		}
		if f.path(start, Writes); !filtered { // with -H or -L, it also writes behind a link
			f.path(start, Removes)
		}
	}
	findStrays(f)
}

// findStrays accounts for open words that may turn out to be primaries.
func findStrays(f *Facts) {
	words := f.Args.Words
	ends := index(words, ";", "+") >= 0
	for i, w := range words {
		if !w.MaybeOption() || w.Glob || !w.Many && i > 0 && findValue(words[i-1].Text) != argv.Flag {
			continue
		}
		f.MayWrite = true
		if w.Final && (w.Many || ends && len(f.Commands) == 0) {
			f.Opaque = "one of its arguments may be -exec"
		}
	}
}

func findStarts(words []argv.Word) (dirs, expression []argv.Word) {
	for starts(words, "-H", "-L", "-P", "-E", "--") {
		words = words[1:]
	}
	n := 0
	for n < len(words) && !strings.HasPrefix(words[n].Text, "-") && !starts(words[n:], "(", "!") {
		n++
	}
	if n == 0 {
		return argv.Literal("."), words
	}
	return words[:n], words[n:]
}

func findCommand(words []argv.Word) (command []argv.Word, many bool) {
	for i, w := range words {
		if w.Is(";") || w.Is("+") && i > 0 && words[i-1].Is("{}") {
			return words[:i], w.Is("+")
		}
	}
	return words, false
}

// sparesGit reports whether one of find's tests picks files by something that
// does not take in .git as a whole.
func sparesGit(test string, value argv.Word, negated bool) bool {
	var sample string
	switch test {
	case "-name", "-iname":
		sample = ".git"
	case "-path", "-ipath", "-wholename", "-iwholename":
		sample = "./.git/HEAD"
	case "-type":
		return value.Is("l") && !negated
	case "-maxdepth", "-mindepth", "-printf":
		return false
	default:
		return true
	}
	g, err := argv.NewGlob(value.Text)
	return value.Open || err != nil || (g.Matches(sample) || g.Matches("./.git")) == negated
}

func fd(f *Facts) {
	operands, found := f.Args.Operands, foundFile
	end := 0 // of the last command
	for _, o := range f.Args.Options {
		if o.Name != "--exec" && o.Name != "--exec-batch" || o.End <= end {
			continue
		}
		for len(operands) > 0 && operands[len(operands)-1].Index >= o.End {
			operands = operands[:len(operands)-1]
		}
		command := until(f.Args.Words[o.End:], ";")
		end = o.End + len(command)
		if !o.Value.Is("") {
			command = append([]argv.Word{o.Value}, command...)
		}
		found.Many = o.Name == "--exec-batch"
		for _, placeholder := range []string{"{}", "{/}", "{//}", "{.}", "{/.}"} {
			command = substitute(command, placeholder, found)
		}
		if !slices.ContainsFunc(command, func(w argv.Word) bool { return w.Final }) {
			command = append(command, found)
		}
		f.start(Certain, command)
	}
	if len(operands) > 1 {
		f.use(Lists, operands[1:])
	}
}
