package shelltool

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// arguments hands out a call's arguments one by one, and keeps the first fault.
// Names match exactly and may not repeat, so a call can be read in only one way.
type arguments struct {
	unused  map[string]jsontext.Value
	refusal *shellexec.Refusal
}

func readArguments(request mcp.CallToolRequest) *arguments {
	a := &arguments{unused: map[string]jsontext.Value{}}
	raw := jsontext.Value(jsonrpc.Trim(request.Params.RawArguments))
	if len(raw) == 0 {
		raw, _ = json.Marshal(request.Params.Arguments) // what it leaves after an error is not valid
	}
	if !raw.IsValid() || raw.Kind() != '{' && raw.Kind() != 'n' {
		a.fail("the arguments must be a JSON object in valid Unicode, with each name once")
		return a
	}
	for name, value := range jsonrpc.Members(raw) {
		a.unused[name] = value
	}
	return a
}

func (a *arguments) fail(format string, args ...any) {
	if a.refusal == nil {
		a.refusal = &shellexec.Refusal{
			Reason: policy.DisallowedArg, Detail: fmt.Sprintf(format, args...),
			Suggestion: "Send the arguments that the tool's schema lists.",
		}
	}
}

// take returns the argument that goes by any of names. Clients fill unused
// ones with null or "", so those give way to another spelling.
func (a *arguments) take(names ...string) (name string, value jsontext.Value) {
	for _, candidate := range names {
		given := a.unused[candidate]
		delete(a.unused, candidate)
		switch {
		case given == nil || given.Kind() == 'n' || value != nil && string(given) == `""`:
		case value == nil || string(value) == `""`:
			name, value = candidate, given
		case !bytes.Equal(given, value):
			a.fail("%q and %q mean the same, but differ", name, candidate)
		}
	}
	return name, value
}

func decode[T any](a *arguments, name string, value jsontext.Value, want string) (decoded T) {
	if text, ok := any(&decoded).(*string); ok && value.Kind() == '"' {
		*text = jsonrpc.Text(value) // as for most arguments, with no reflection
	} else if len(value) > 0 && json.Unmarshal(value, &decoded) != nil {
		a.fail("%q must be %s", name, want)
	}
	return decoded
}

// unquoted undoes the quotes that models often put around a number or a boolean.
func unquoted(value jsontext.Value) jsontext.Value { return bytes.Trim(value, `"`) }

func (a *arguments) text(names ...string) string {
	name, value := a.take(names...)
	return decode[string](a, name, value, "a string")
}

// required is text for an argument that may be empty, but not left out.
func (a *arguments) required(names ...string) string {
	name, value := a.take(names...)
	if value == nil {
		a.fail(`%q is missing; send "" for no text`, names[0])
	}
	return decode[string](a, name, value, "a string")
}

func (a *arguments) flag(names ...string) bool {
	name, value := a.take(names...)
	return decode[bool](a, name, unquoted(value), "true or false")
}

// script reads a command line, which some clients send as an argv.
func (a *arguments) script(names ...string) string {
	name, value := a.take(names...)
	if value.Kind() != '[' {
		return decode[string](a, name, value, "a string")
	}
	argv := decode[[]string](a, name, value, "a string, or a list of strings")
	for i, word := range argv {
		quoted, err := syntax.Quote(word, syntax.LangBash)
		if err != nil {
			a.fail("%q holds a character that no command can be given", name)
		}
		argv[i] = quoted
	}
	return strings.Join(argv, " ")
}

// access reads an object of lists, which some clients send as a string of JSON.
func (a *arguments) access(name string) (access shellexec.Access) {
	_, value := a.take(name)
	if value.Kind() == '"' {
		value = jsontext.Value(decode[string](a, name, value, "an object"))
	}
	if len(value) > 0 && json.Unmarshal(value, &access, json.RejectUnknownMembers(true)) != nil {
		a.fail(`%q must be like {"hosts": ["example.com"], "ports": [5432], "read": ["PATH"], "write": ["PATH"]}`, name)
	}
	return access
}

// milliseconds reads a length of time.
func (a *arguments) milliseconds(names ...string) time.Duration {
	name, value := a.take(names...)
	ms := decode[float64](a, name, unquoted(value), "a number")
	if ms < 0 {
		a.fail("%q cannot be negative", name)
	}
	return time.Duration(min(ms*float64(time.Millisecond), 1<<62))
}

// pattern reads a regular expression, in which ^ and $ match at each line. It may be nil.
func (a *arguments) pattern(name string) *regexp.Regexp {
	const longest = 1000
	source := a.text(name)
	if len(source) > longest {
		a.fail("%q is longer than %d bytes", name, longest)
	} else if source != "" {
		pattern, err := regexp.Compile("(?m)" + source)
		if err != nil {
			a.fail("%q is not a regular expression: %s", name, text.Line(err.Error()))
		}
		return pattern
	}
	return nil
}

// noteUnused tells the model of arguments that had no effect.
func (a *arguments) noteUnused(result *shellexec.Result) {
	if len(a.unused) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(a.unused))
	names = names[:min(len(names), 5)]
	for i, name := range names {
		names[i] = argshape.Printable([]byte(name))
	}
	result.Notes = append(result.Notes, "Ignored, since the tool has no such arguments: "+strings.Join(names, ", ")+".")
}
