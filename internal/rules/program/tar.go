package program

import (
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

const tarOptions = `-t,--list -x,--get,--extract -c,--create -f,--file=< -C,--directory=/
	-I,--use-compress-program=! --to-command=! --rsh-command=^ -F,--new-volume-script,--info-script=! --checkpoint?
	--checkpoint-action= --index-file=> --exclude= -T,--files-from=< -X,--exclude-from=< -b,--blocking-factor=`

var (
	tarSyntax = sync.OnceValue(func() *argv.Syntax { return argv.Declare(tarOptions) })
	bundle    = text.LazyRegexp(`^[a-zA-Z]+$`)
)

func tar(f *Facts) {
	for _, o := range bundledOptions(f.Args.Words) {
		f.Args.Options = append(f.Args.Options, o)
		f.option(o)
	}
	if o := f.Args.Find("--file"); o != nil && f.Args.Has("--create") {
		f.path(o.Value, Writes)
	}
	for _, o := range f.Args.Options {
		if o.Name == "--checkpoint-action" && (o.Value.Open || strings.HasPrefix(o.Value.Text, "exec")) {
			f.Opaque = "its checkpoint action runs a command"
		}
	}
	f.use(Mentions, f.Args.Operands)
}

// bundledOptions reads a first word without a dash, as in "tar czf FILE". Each
// of its letters is an option, and those that take a value take the next word.
func bundledOptions(words []argv.Word) (options []argv.Option) {
	if len(words) == 0 || words[0].Open || !bundle().MatchString(words[0].Text) {
		return nil
	}
	values := words[1:]
	for _, letter := range words[0].Text {
		o := tarSyntax().Parse(append(argv.Literal("-"+string(letter)), values[:min(1, len(values))]...)).Options[0]
		options, values = append(options, o), values[o.End-1:]
	}
	return options
}
