//go:build unix

package bash

import (
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/interp"
)

var (
	setNames = slices.Sorted(slices.Values(slices.Concat(setLetterNames,
		strings.Fields("emacs history ignoreeof interactive-comments nolog pipefail posix vi"))))

	defaultOptions = strings.Fields(`braceexpand checkwinsize cmdhist complete_fullquote extquote force_fignore hashall hostcomplete
		interactive-comments interactive_comments patsub_replacement progcomp promptvars`)

	// Besides the options that we act on and those that we refuse, there are some
	// that only matter at a terminal. They are remembered and do nothing.
	// Bash lists autocd out of turn.
	shoptNames = append([]string{"autocd"}, slices.Sorted(slices.Values(slices.Concat(fixedOptions, strings.Fields(`assoc_expand_once cdable_vars cdspell checkhash checkjobs checkwinsize cmdhist
		compat31 compat32 compat40 compat41 compat42 compat43 compat44 direxpand dirspell dotglob execfail expand_aliases
		extdebug extglob failglob globstar histappend histreedit histverify hostcomplete huponexit inherit_errexit lastpipe
		lithist localvar_inherit localvar_unset login_shell mailwarn no_empty_cmd_completion nocaseglob nocasematch nullglob
		patsub_replacement progcomp promptvars restricted_shell xpg_echo complete_fullquote extquote force_fignore gnu_errfmt
		interactive_comments noexpand_translation progcomp_alias shift_verbose varredir_close`))))...)
)

func (sh *shell) setOption(name string, on bool) {
	sh.options[name] = on
	flag := map[bool]string{true: "-s", false: "-u"}[on]
	switch name { // the library knows these, so it cannot fail
	case "allexport", "noglob", "nounset":
		_ = interp.BashOpts(flag, "-o", name)(sh.lib)
	case "dotglob", "extglob", "globstar", "nocaseglob", "nullglob":
		_ = interp.BashOpts(flag, name)(sh.lib)
	}
}

// flags is the value of $-.
func (sh *shell) flags() string {
	var letters []byte
	for i, name := range setLetterNames {
		if sh.options[name] {
			letters = append(letters, setLetters[i])
		}
	}
	return string(letters) + "c"
}

func (sh *shell) set(args []string) int {
	if len(args) == 1 {
		return sh.listPlain()
	}
	changes, params, err := parseSet(args[1:])
	if err != nil {
		return sh.fail(2, "set: %v", err)
	}
	for _, c := range changes {
		switch {
		case c.name == "":
			for _, name := range setNames {
				sh.printOption(name, true, !c.on)
			}
		case !slices.Contains(setNames, c.name):
			return sh.fail(2, "set: %s: invalid option name", c.name)
		default:
			sh.setOption(c.name, c.on)
		}
	}
	if params != nil {
		sh.lib.Params, sh.paramsSet = params, true
	}
	return 0
}

func (sh *shell) shopt(opts options, names []string) (status int) {
	known := shoptNames
	if opts.has('o') {
		known = setNames
	}
	if len(names) == 0 {
		for _, name := range known {
			if filtered := opts.has('s') || opts.has('u'); !opts.has('q') && (!filtered || opts.has('s') == sh.options[name]) {
				sh.printOption(name, opts.has('o'), opts.has('p'))
			}
		}
	}
	for _, name := range names {
		switch {
		case !slices.Contains(known, name):
			status = sh.fail(1, "shopt: %s: invalid shell option name", name)
		case opts.has('s') || opts.has('u'):
			sh.setOption(name, opts.has('s'))
		default:
			if !opts.has('q') {
				sh.printOption(name, opts.has('o'), opts.has('p'))
			}
			status = max(status, boolStatus(sh.options[name]))
		}
	}
	return status
}

func (sh *shell) printOption(name string, ofSet, asCommand bool) {
	forms := [2]string{"%-15s\toff\n", "%-15s\ton\n"}
	if asCommand && ofSet {
		forms = [2]string{"set +o %s\n", "set -o %s\n"}
	} else if asCommand {
		forms = [2]string{"shopt -u %s\n", "shopt -s %s\n"}
	}
	sh.print(fmt.Sprintf(forms[boolStatus(!sh.options[name])], name))
}
