package sink

import (
	"fmt"
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/quoting"
)

// A Shell is a program that reads a server's command lines.
type Shell string

// The shells.
const (
	PlatformShell Shell = "platform" // CmdShell on Windows, and else POSIXShell, as in Node and Python
	POSIXShell    Shell = "posix"    // sh, dash and bash
	CmdShell      Shell = "cmd"      // cmd.exe
)

// setShells tells each layer which shells read its values. In a preset, the platform's are those of c.
func (s stack) setShells(c *Config) error {
	own := []Shell{PlatformShell}
	for _, section := range []*Config{c, c.Server} {
		if section == nil || len(section.Shells) == 0 {
			continue
		}
		own = section.Shells
		for _, shell := range own {
			if !slices.Contains(quoting.Shells(), quoting.Shell(shell)) {
				return &ConfigError{Path: []string{"shells"}, InServer: section != c,
					Problem: fmt.Sprintf("%q is not a shell that sinkguard knows; use platform, posix or cmd", shell)}
			}
		}
	}
	for _, l := range s {
		if len(l.shells) > 0 && !slices.Contains(l.shells, quoting.Platform) {
			continue
		}
		l.shells = slices.DeleteFunc(l.shells, func(shell quoting.Shell) bool { return shell == quoting.Platform })
		for _, shell := range own {
			if shell := quoting.Shell(shell).Here(); !slices.Contains(l.shells, shell) {
				l.shells = append(l.shells, shell)
			}
		}
	}
	return nil
}

func (l *layer) readByCmd() bool { return slices.Contains(l.shells, quoting.Cmd) }
