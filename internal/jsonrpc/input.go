package jsonrpc

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/sinkguard/sinkguard/internal/rules"
)

// Input returns the text that a request other than tools/call gives a server to act on,
// in the form of a call to one of the tools that package rules names. It reports whether
// m is such a request, and fails as [Message.Call] does.
func (m *Message) Input() (call Call, ok bool, err error) {
	is := func(method string) bool { return resembles(bytes.TrimSpace(unquote(m.method.value)), method) }
	get := func(path ...string) []byte {
		value := m.Params
		for _, name := range path {
			if len(value) > 0 && value[0] == '[' {
				err = cmp.Or(err, errors.New("its parameters are a list where an object belongs"))
			}
			var f field
			members(value, func(mem member) { f.take(name, unquote(mem.name), mem.value) })
			if value = f.value; f.ambiguous {
				err = cmp.Or(err, ambiguous(name))
			}
		}
		return value
	}
	uris := func(value []byte) Call {
		if value == nil {
			return Call{Tool: rules.ResourceTool}
		}
		return Call{rules.ResourceTool, Set(nil, "uri", value)}
	}
	switch {
	case is("resources/read"), is("resources/subscribe"), is("resources/unsubscribe"):
		call = uris(get("uri"))
	case is("subscriptions/listen"):
		call = uris(get("notifications", "resourceSubscriptions"))
		if call.Arguments == nil && err == nil && !m.params.ambiguous {
			return Call{}, false, nil
		}
	case is(rules.PromptTool):
		call = Call{rules.PromptTool, get("arguments")}
	case is(rules.CompletionTool):
		call = Call{rules.CompletionTool,
			completed(get("context", "arguments"), get("argument", "name"), get("argument", "value"))}
	default:
		return Call{}, false, nil
	}
	switch {
	case m.id.ambiguous:
		err = ambiguous("id")
	case m.params.ambiguous:
		err = ambiguous("params")
	}
	return call, true, err
}

// completed adds the argument that is being completed to those that are already filled in.
func completed(arguments, name, value []byte) []byte {
	earlier := Get(arguments, Text(name))
	switch {
	case value == nil || string(value) == `""` || bytes.Equal(earlier, value):
		return arguments
	case arguments != nil && string(arguments) != "null" && !IsObject(arguments):
		return arguments // which the guard cannot read, and says so
	case earlier != nil:
		value = Array(earlier, value)
	}
	return Set(arguments, Text(name), value)
}
