//go:build unix

package bash

import (
	"strconv"
	"strings"
)

// optionOffset holds how many letters of a word such as -abc getopts has read.
// It lives in the scope of OPTIND, and is cleared whenever the script sets that.
const optionOffset = hidden + "option_offset"

func (sh *shell) getopts(args []string) int {
	if len(args) < 3 {
		return sh.fail(2, "getopts: usage: getopts optstring name [arg ...]")
	}
	spec, silent := strings.CutPrefix(args[1], ":")
	words := args[3:]
	if len(words) == 0 {
		words = sh.lib.Params
	}
	index, _ := strconv.Atoi(sh.get("OPTIND"))
	offset, _ := strconv.Atoi(sh.get(optionOffset))
	index = min(max(index, 1), len(words)+1)
	report := func(found string, status int, optarg ...string) int {
		sh.setVar("OPTIND", strconv.Itoa(index))
		sh.setVar(optionOffset, strconv.Itoa(offset))
		if len(optarg) > 0 {
			sh.setVar("OPTARG", optarg[0])
		} else if sh.vars.Get("OPTARG").IsSet() {
			sh.libBuiltin([]string{"unset", "-v", "OPTARG"})
		}
		return max(status, boolStatus(sh.setVar(args[2], found)))
	}
	if index > len(words) || len(words[index-1]) < 2 || words[index-1][0] != '-' {
		return report("?", 1)
	}
	if words[index-1] == "--" {
		index++
		return report("?", 1)
	}
	letters := words[index-1][1:]
	if offset < 0 || offset >= len(letters) {
		offset = 0
	}
	letter, rest := letters[offset:offset+1], letters[offset+1:]
	known := letter != ":" && strings.Contains(spec, letter)
	takesValue := known && strings.Contains(spec, letter+":")
	if offset++; rest == "" || takesValue {
		index, offset = index+1, 0
	}
	problem, mark := "illegal option", "?"
	switch {
	case !known:
	case !takesValue:
		return report(letter, 0)
	case rest != "":
		return report(letter, 0, rest)
	case index <= len(words):
		index++
		return report(letter, 0, words[index-2])
	default:
		problem, mark = "option requires an argument", ":"
	}
	if silent {
		return report(mark, 0, letter)
	}
	if sh.get("OPTERR") != "0" {
		sh.printErr(sh.name + ": " + problem + " -- " + letter + "\n")
	}
	return report("?", 0)
}
