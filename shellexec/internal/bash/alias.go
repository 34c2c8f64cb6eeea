//go:build unix

package bash

import (
	"maps"
	"slices"
	"strings"
)

// Aliases are kept and listed. As in any script, they are not expanded.

func (sh *shell) alias(_ options, args []string) (status int) {
	if len(args) == 0 {
		args = slices.Sorted(maps.Keys(sh.aliases))
	}
	for _, arg := range args {
		if name, value, defines := strings.Cut(arg, "="); defines {
			sh.aliases[name] = value
		} else if value, ok := sh.aliases[name]; ok {
			sh.print("alias " + name + "=" + singleQuoted(value) + "\n")
		} else {
			status = sh.fail(1, "alias: %s: not found", name)
		}
	}
	return status
}

func (sh *shell) unalias(opts options, names []string) (status int) {
	if opts.has('a') {
		clear(sh.aliases)
		return 0
	} else if len(names) == 0 {
		return sh.fail(2, "unalias: usage: unalias [-a] name [name ...]")
	}
	for _, name := range names {
		if _, ok := sh.aliases[name]; !ok {
			status = sh.fail(1, "unalias: %s: not found", name)
		}
		delete(sh.aliases, name)
	}
	return status
}
