package sink_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/sink"
)

var stringLiteral = regexp.MustCompile(`(?s)\\.|"(\\.|[^"\\])*"`)

func hasSyntax(text string, mayBeJSON bool) bool {
	if mayBeJSON && strings.IndexAny(strings.TrimSpace(text), "[{") == 0 {
		for _, literal := range stringLiteral.FindAllString(text, -1) {
			if inner, _ := jsontext.AppendUnquote(nil, literal); hasSyntax(string(inner), false) {
				return true
			}
		}
	}
	return strings.ContainsAny(text, ";&|`\n\r") ||
		strings.Contains(text, "$(") || strings.Contains(text, "<(") || strings.Contains(text, ">(")
}

// oracle judges arguments the slow way, with encoding/json, for a guard that
// screens all but "body".
func oracle(arguments []byte) sink.Verdict {
	if trimmed := string(bytes.Trim(arguments, " \t\r\n")); trimmed == "" || trimmed == "null" {
		return allow
	}
	if !json.Valid(arguments) || !utf8.Valid(arguments) || bytes.TrimSpace(arguments)[0] != '{' {
		return uninspectable
	}
	dec := json.NewDecoder(bytes.NewReader(arguments))
	dec.UseNumber()
	var unreadable, syntax, isKey bool
	var walk func(depth int, screened bool) string
	walk = func(depth int, screened bool) string {
		token, _ := dec.Token()
		if text, ok := token.(string); ok {
			syntax = syntax || screened && hasSyntax(text, depth == 1 && !isKey)
			return text
		}
		if _, ok := token.(json.Delim); !ok {
			return ""
		}
		unreadable = unreadable || depth > 32
		var keys []string
		for dec.More() {
			inner := screened
			if token == json.Delim('{') {
				isKey = true
				key := walk(depth+1, screened)
				isKey = false
				unreadable = unreadable || slices.Contains(keys, key)
				keys = append(keys, key)
				inner = screened && (depth > 0 || key != "body")
			}
			walk(depth+1, inner)
		}
		_, _ = dec.Token()
		return ""
	}
	walk(0, true)
	switch {
	case unreadable:
		return uninspectable
	case syntax:
		return metachar
	}
	return allow
}

func checkAgainstOracle(t *testing.T, g *sink.Guard, arguments []byte) sink.Verdict {
	d := g.Check("tool", arguments)
	if strings.ContainsFunc(d.Argument+d.Detail, unicode.IsControl) || strings.ContainsAny(d.Argument, ";&|`") {
		t.Fatalf("%q: the decision carries syntax: %+v", arguments, d)
	}
	// encoding/json hides half a surrogate pair behind U+FFFD.
	if strings.Contains(d.Detail, "surrogate") && bytes.Contains(bytes.ToLower(arguments), []byte(`\ud`)) {
		return d.Verdict
	}
	if want := oracle(arguments); d.Verdict != want || d.Allowed != (want == allow) {
		t.Fatalf("%q: got %+v, want %s", arguments, d, want)
	}
	return d.Verdict
}

func randomString(r *rand.Rand) string {
	pieces := []string{"a", "b", "body", `b\u006fdy`, "Body", "é", " ", "$", "(", "<", ">", `\\`, `\"`, `\t`,
		`\ud83d\ude00`}
	if r.IntN(8) == 0 {
		pieces = append(pieces, ";", "&", "|", "`", `\n`, `\u000d`, `\u003B`, `\u0024(`)
	}
	text := ""
	for range 1 + r.IntN(3) {
		text += pieces[r.IntN(len(pieces))]
	}
	return `"` + text + `"`
}

func randomObject(r *rand.Rand, depth int) string {
	members := make([]string, r.IntN(4))
	for i := range members {
		members[i] = randomString(r) + ":" + randomValue(r, depth)
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func randomValue(r *rand.Rand, depth int) string {
	switch n := r.IntN(20); {
	case n < 10 || depth > 3:
		return randomString(r)
	case n < 14:
		return randomObject(r, depth+1)
	case n < 17:
		return "[" + randomValue(r, depth+1) + "," + randomValue(r, depth+1) + "]"
	case n < 18:
		return nest(30+r.IntN(4), randomString(r))
	}
	return fmt.Sprint(r.NormFloat64())
}

var oracleConfig = sink.Config{ScreenAllStrArgs: true, FreeTextArgs: []string{"body"}}

func TestAgreesWithOracle(t *testing.T) {
	g, r := mustNew(t, oracleConfig), rand.New(rand.NewPCG(1, 2))
	seen := map[sink.Verdict]int{}
	for range 20000 {
		arguments := []byte(randomObject(r, 0))
		if r.IntN(5) == 0 {
			arguments[r.IntN(len(arguments))] = byte(r.Uint32())
		}
		seen[checkAgainstOracle(t, g, arguments)]++
	}
	if min(seen[allow], seen[metachar], seen[uninspectable]) < 1000 {
		t.Errorf("the generator is lopsided: %v", seen)
	}
}

func FuzzCheck(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 30 {
		f.Add([]byte(randomObject(r, 0)))
	}
	g := mustNew(f, oracleConfig)
	f.Fuzz(func(t *testing.T, arguments []byte) { checkAgainstOracle(t, g, arguments) })
}
