//go:build unix

package bash

import (
	"maps"
	"os"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// compgen lists what scripts ask it for: the files that match a glob, and the names
// of variables and functions. [unsupportedCall] has refused the rest.
func (sh *shell) compgen(opts options, args []string) int {
	var names []string
	switch {
	case len(opts) == 0:
		return boolStatus(len(args) == 0)
	case opts.has('G'):
		return sh.printNames(sh.matchingFiles(opts['G']))
	case opts['A'] == "function":
		names = slices.Sorted(maps.Keys(sh.funcs))
	default:
		names = slices.DeleteFunc(sh.variableNames(), func(name string) bool {
			v := sh.vars.Get(name)
			return !v.IsSet() || !v.Exported && (opts.has('e') || opts['A'] == "export")
		})
	}
	prefix := append(args, "")[0]
	return sh.printNames(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }))
}

func (sh *shell) printNames(names []string) int {
	if len(names) == 0 {
		return 1
	}
	return sh.print(strings.Join(names, "\n") + "\n")
}

// matchingFiles expands a glob that came as text, whatever noglob and nullglob say.
func (sh *shell) matchingFiles(glob string) []string {
	if sh.options["extglob"] && extendedPattern().MatchString(glob) {
		sh.refuse(extendedInVariable)
	}
	for name, on := range map[string]bool{"noglob": false, "nullglob": true} {
		defer sh.setOption(name, sh.options[name])
		sh.setOption(name, on)
	}
	onlyWild := strings.NewReplacer(`\{`, `\{`, `\\`, `\\`, "{", `\{`, "~", `\~`).Replace(glob)
	return slices.DeleteFunc(sh.glob(word(&syntax.Lit{Value: onlyWild})), func(name string) bool {
		_, err := os.Lstat(sh.abs(name))
		return err != nil
	})
}
