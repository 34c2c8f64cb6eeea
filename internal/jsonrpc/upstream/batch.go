package upstream

import (
	"errors"
	"path"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// isBatch reports whether a Windows program is a script for cmd.exe, as npx.cmd is.
func isBatch(program string) bool {
	extension := strings.ToLower(path.Ext(strings.TrimRight(program, ". "))) // Windows drops those
	return extension == ".cmd" || extension == ".bat"
}

// batchCommandLine returns the command line with which cmd.exe runs a batch file, so that the program that the
// file hands its arguments to gets them unchanged.
//
// The usual quoting is for a C runtime alone: cmd.exe would act on the & in a URL, and expand %NAME%. Here every
// argument that is more than a plain word is in quotes. Those stay closed for cmd.exe however often it reads the
// line, since a quote inside is doubled.
func batchCommandLine(script string, args []string) (string, error) {
	words := []string{batchQuote(script)}
	for _, arg := range args {
		if strings.ContainsAny(arg, "\r\n\x00") {
			return "", errors.New("a .cmd or .bat file cannot be given an argument with a line break; start its " +
				"program directly")
		}
		if !plainWord().MatchString(arg) {
			arg = batchQuote(arg)
		}
		words = append(words, arg)
	}
	// /s drops the outer quotes, /d skips AutoRun, /v:off leaves ! alone, and /e:on makes the escape of % work.
	return `cmd.exe /d /e:on /v:off /s /c "` + strings.Join(words, " ") + `"`, nil
}

var (
	plainWord   = text.LazyRegexp(`^[\w./:@\\-]+$`)
	backslashes = text.LazyRegexp(`(\\+)("|$)`) // those that would escape a quote
	// A % becomes one that pairs with nothing, and then an empty piece of %cd%.
	batchEscaper = strings.NewReplacer(`"`, `""`, "%", "%%cd:~,%")
)

func batchQuote(arg string) string {
	return `"` + batchEscaper.Replace(backslashes().ReplaceAllString(arg, "$1$1$2")) + `"`
}
