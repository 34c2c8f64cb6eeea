//go:build unix

package worker

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
)

// teeOutputs names the files that c will write, if it is tee. With a limit it
// first waits for all of tee's input, so that too much leaves them untouched.
func teeOutputs(c bash.Command, stdin io.Reader, limit int64) ([]bash.Output, error) {
	if name := filepath.Base(c.Args[0]); name != "tee" && name != "gtee" {
		return nil, nil
	}
	names, appending := parseTee(c.Args[1:])
	var outputs []bash.Output
	for _, name := range names {
		path := name
		if !filepath.IsAbs(name) {
			path = c.Dir + "/" + name
		}
		if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
			outputs = append(outputs, bash.Output{Name: name, Append: appending})
		}
	}
	if limit > 0 && len(outputs) > 0 {
		if n, _ := io.CopyN(io.Discard, stdin, limit+1); n > limit { // tee meets any error again
			return nil, &refusedError{Oversize(limit)}
		}
	}
	return outputs, nil
}

// parseTee reads tee's arguments. It returns no files for an option with which
// tee would only print something.
func parseTee(args []string) (files []string, appending bool) {
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		abbreviates := func(option string) bool { return len(name) > 2 && strings.HasPrefix(option, name) }
		switch {
		case arg == "--":
			return append(files, args[i+1:]...), appending
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			files = append(files, arg)
		case abbreviates("--append") && name == arg:
			appending = true
		case abbreviates("--ignore-interrupts"), abbreviates("--output-error"):
		case strings.Trim(arg[1:], "aip") == "":
			appending = appending || strings.Contains(arg, "a")
		default:
			return nil, false
		}
	}
	return files, appending
}
