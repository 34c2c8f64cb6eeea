// Package dryrun judges tool calls for "sinkguard check" and scripts for "sinkguard explain". It runs neither.
package dryrun

import (
	"errors"

	"github.com/go-json-experiment/json"

	"github.com/sinkguard/sinkguard/internal/jsonrpc/lines"
	"github.com/sinkguard/sinkguard/sink"
)

// Call screens the tool call on a line, or refuses it if it cannot be read. err
// is the error from reading the line.
func Call(guard *sink.Guard, line []byte, err error) (tool string, d sink.Decision) {
	var arguments []byte
	if err == nil {
		tool, arguments, err = parseCall(line)
	}
	if err != nil {
		return "", sink.Decision{
			Verdict:  sink.DenyUninspectable,
			Detail:   err.Error(),
			FixHints: []string{`Send one JSON object a line: {"tool": NAME, "arguments": {...}}.`},
		}
	}
	return tool, guard.Check(tool, arguments)
}

func parseCall(line []byte) (tool string, arguments []byte, err error) {
	members, err := lines.Object(line, "tool", "arguments")
	if err != nil {
		return "", nil, err
	}
	if json.Unmarshal(members["tool"], &tool) != nil || tool == "" {
		return "", nil, errors.New(`"tool" must be the tool's name, as a string`)
	}
	// Arguments may be absent, so under another name they would pass unscreened.
	if members["arguments"] == nil {
		if misnamed, err := lines.Object(line, "args", "argument", "input", "parameters", "params"); err != nil ||
			len(misnamed) > 0 {
			return "", nil, errors.New(`the key for the arguments must be "arguments"`)
		}
	}
	return tool, members["arguments"], nil
}
