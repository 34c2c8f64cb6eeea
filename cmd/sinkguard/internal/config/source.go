package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/text"
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// The parser refuses these characters, or takes them for line ends, even in a comment.
	unprintable = text.LazyRegexp(`[\x01-\x08\x0b-\x1f\x80-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]`)
	comment     = text.LazyRegexp(`(?m)(^|[ \t])#.*`)
)

// readSource returns a file's text as UTF-8 with LF line ends.
func readSource(path string) (string, *Error) {
	raw, err := readLimited(path, maxFileSize+1)
	if err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		return "", errorf(0, "", "cannot read the config: %w", err)
	}
	if len(raw) > maxFileSize {
		return "", errorf(0, "", "a config may be at most %d KiB; is this the right file?", maxFileSize>>10)
	}
	src := comment().ReplaceAllStringFunc(lineEnds.Replace(text.Decode(raw)), func(s string) string {
		return unprintable().ReplaceAllString(s, " ")
	})
	for i, line := range strings.Split(src, "\n") {
		if !utf8.ValidString(line) || strings.Contains(line, "\x00") {
			return "", errorf(i+1, "", "this line is not UTF-8 text; save the file as UTF-8")
		}
		if char := unprintable().FindString(line); char != "" {
			return "", errorf(i+1, "",
				"this line has the control character %+q; remove it, or write it so, in double quotes", char)
		}
	}
	return src, nil
}

func readLimited(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(f, limit))
	return raw, errors.Join(err, f.Close())
}
