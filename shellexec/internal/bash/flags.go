package bash

import (
	"fmt"
	"strings"
)

const (
	mapfileOptions = "td:n:O:s:u:C:c:"
	compgenOptions = "evA:G:"
	hashOptions    = "rdltp:"
)

// options are a builtin's options, by letter, with their values.
type options map[byte]string

func (o options) has(letter byte) bool {
	_, ok := o[letter]
	return ok
}

// parseOptions reads options as getopts does with spec, and returns the operands.
func parseOptions(args []string, spec string) (options, []string, error) {
	opts := options{}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		letters := args[0][1:]
		if args = args[1:]; letters == "-" {
			break
		}
		for letters != "" {
			letter := letters[0]
			letters = letters[1:]
			i := strings.IndexByte(spec, letter)
			switch {
			case i < 0 || letter == ':':
				return nil, nil, fmt.Errorf("-%c: invalid option", letter)
			case !strings.HasPrefix(spec[i+1:], ":"):
				opts[letter] = ""
			case letters != "":
				opts[letter], letters = letters, ""
			case len(args) > 0:
				opts[letter], args = args[0], args[1:]
			default:
				return nil, nil, fmt.Errorf("-%c: option requires an argument", letter)
			}
		}
	}
	return opts, args, nil
}

// setLetters are the options of set that have a letter, in the order of $-.
const setLetters = "abefhkmnptuvxBCEHPT"

var setLetterNames = strings.Fields(`allexport notify errexit noglob hashall keyword monitor noexec privileged
	onecmd nounset verbose xtrace braceexpand noclobber errtrace histexpand physical functrace`)

// An optionChange with no name asks for a listing.
type optionChange struct {
	name string
	on   bool
}

// parseSet reads the arguments of set. params is nil if they are to stay.
func parseSet(args []string) (changes []optionChange, params []string, err error) {
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		arg := args[0]
		if args = args[1:]; arg == "--" {
			return changes, append([]string{}, args...), nil
		} else if arg == "-" {
			changes = append(changes, optionChange{"xtrace", false})
			break
		}
		for _, letter := range arg[1:] {
			change := optionChange{on: arg[0] == '-'}
			switch i := strings.IndexRune(setLetters, letter); {
			case i >= 0:
				change.name = setLetterNames[i]
			case letter != 'o':
				return nil, nil, fmt.Errorf("%c%c: invalid option", arg[0], letter)
			case len(args) > 0:
				change.name, args = args[0], args[1:]
			}
			changes = append(changes, change)
		}
	}
	return changes, append([]string(nil), args...), nil
}
