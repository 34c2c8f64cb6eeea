package clientconfig

import (
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	withheld   = "***"
	secretName = `(?:key|token|secret|passw(?:or)?d|credentials?|auth|authorization)`
)

var (
	// secretOption is an argument that says the next one is a secret.
	secretOption = regexp.MustCompile(`(?i)^-[\w-]*` + secretName + `$`)
	// secretInside finds a secret in a string, and keeps what leads up to it.
	secretInside = regexp.MustCompile(`(?i)(` + secretName + `[\\"]*[=:][\\" ]*(?:bearer |basic )?|-` + secretName + ` |://[^/:@ ]*:)[^\s"'\\@]+`)
)

// Diff returns the edits as a unified diff that is meant to be read, not
// applied. It has no lines of context, and it withholds every string but the
// commands and those of their arguments that do not look like secrets.
func (f *File) Diff() (string, error) {
	after, err := f.edited()
	if err != nil {
		return "", err
	}
	from, err := f.redacted()
	if err != nil {
		return "", err
	}
	to, err := after.redacted()
	if err != nil {
		return "", err
	}
	return udiff.ToUnified(f.Path, f.Path, from, udiff.Lines(from, to), 0)
}

func (f *File) redacted() (string, error) {
	shown := map[*node]bool{}
	for _, s := range f.Servers {
		if s.Kind != Stdio {
			continue
		}
		shown[s.command.node] = true
		previous := ""
		for _, item := range s.items() {
			shown[item] = !secretOption.MatchString(previous)
			previous = item.value
		}
	}
	var masks []udiff.Edit
	for _, n := range f.strings {
		spelling := f.spelling(n)
		mask := `"` + withheld + strings.Repeat("\n", strings.Count(spelling, "\n")) + `"`
		if shown[n] {
			mask = secretInside.ReplaceAllString(spelling, "${1}"+withheld)
		}
		masks = append(masks, udiff.Edit{Start: n.start, End: n.end, New: mask})
	}
	text, err := udiff.Apply(f.text, masks)
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}
