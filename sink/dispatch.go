package sink

import (
	_ "embed"
	"fmt"
	"strings"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/sinkguard/sinkguard/internal/text"
)

const maxFunctionLen = 128 // bytes

func (w *walker) refuseDispatch(problem string) {
	hint := `Send the name of one ordinary public function, such as "sum". For any other, ` +
		`ask the user to list it in dispatch_args.`
	if functions := w.rule.functions; len(functions) > maxListed {
		hint = fmt.Sprintf("Send exactly one of %q or of the %d others in dispatch_args.",
			functions[:maxListed], len(functions)-maxListed)
	} else if len(functions) > 0 {
		hint = fmt.Sprintf("Send exactly one of %q.", functions)
	}
	w.report(w.finding(DenyDispatchName, "", "selects a function, and its value "+problem, hint))
}

// dispatchProblem says why name may not be selected, or returns "".
func dispatchProblem(name []byte, functions []string) string {
	switch {
	case contains(functions, name):
		return ""
	case len(functions) > 0:
		return "is not one of the permitted names"
	case len(name) > maxFunctionLen || !identifier().Match(name):
		return fmt.Sprintf("is not one ASCII identifier of at most %d characters", maxFunctionLen)
	case name[0] == '_':
		return "is a private name"
	}
	if capability := capabilityOf(name); capability != "" {
		return "gives access to " + capability
	}
	return ""
}

var identifier = text.LazyRegexp(`^[A-Za-z_]\w*$`)

//go:embed dangerous.yaml
var dangerousNames []byte

// capabilities maps each entry of dangerousNames to the capability that it is listed under.
var capabilities = sync.OnceValue(func() map[string]string {
	var lists map[string]string
	if err := yaml.Load(dangerousNames, &lists); err != nil {
		panic(err) // the file is part of the program
	}
	byEntry := map[string]string{}
	for capability, entries := range lists {
		for entry := range strings.FieldsSeq(entries) {
			byEntry[entry] = capability
		}
	}
	return byEntry
})

// capabilityOf returns the dangerous capability that a function name suggests, or "".
func capabilityOf(name []byte) string {
	// key holds a byte for ^ or =, then the name in lower case without underscores.
	var keyBuf [1 + maxFunctionLen]byte
	var boundsBuf [1 + maxFunctionLen]int
	key, bounds := keyBuf[:1], boundsBuf[:0]
	for i, c := range name {
		if c == '_' {
			continue
		}
		if startsWord(name, i) {
			bounds = append(bounds, len(key))
		}
		key = append(key, byte(unicode.ToLower(rune(c))))
	}
	bounds = append(bounds, len(key))

	for i, start := range bounds {
		for _, end := range bounds[i+1:] {
			if capability := capabilities()[string(key[start:end])]; capability != "" {
				return capability
			}
		}
	}
	key[0] = '^'
	for _, end := range bounds[1:] {
		if capability := capabilities()[string(key[:end])]; capability != "" {
			return capability
		}
	}
	key[0] = '='
	return capabilities()[string(key)]
}

// startsWord finds the words of snake_case, camelCase, HTTPCase and name2.
func startsWord(name []byte, i int) bool {
	if i == 0 || name[i-1] == '_' || isDigit(name[i]) != isDigit(name[i-1]) {
		return true
	}
	return isUpper(name[i]) && (!isUpper(name[i-1]) || i+1 < len(name) && name[i+1] >= 'a')
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }
