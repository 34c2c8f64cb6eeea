// Package rules holds what the guard's rules are made of. This package has the
// names of tools: globs, and the prefixes of merged servers.
package rules

import (
	"errors"
	"path"
	"strings"
)

// MatchTool reports whether name is glob itself, or matches it. A slash is an
// ordinary character.
func MatchTool(glob, name string) bool {
	ok, _ := path.Match(strings.ReplaceAll(glob, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok || glob == name
}

// CheckToolGlob returns an error for a glob that cannot match what its author meant.
func CheckToolGlob(glob string) error {
	switch _, err := path.Match(strings.ReplaceAll(glob, "/", "\x00"), ""); {
	case strings.TrimSpace(glob) == "":
		return errors.New("an empty name matches no tool; remove it")
	case strings.ContainsAny(glob, ",|"):
		return errors.New("one item names one tool or glob; give each its own item, or write ? for this character")
	case err != nil:
		return errors.New(`not a valid glob; close each [ with ], or write \[ for the character`)
	}
	return nil
}
