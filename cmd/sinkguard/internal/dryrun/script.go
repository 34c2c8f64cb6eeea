package dryrun

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/sinkguard/sinkguard/internal/jsonrpc/lines"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Script judges the script on a line, or refuses it if it cannot be read. err is
// the error from reading the line.
func Script(judge func(string) policy.Decision, line []byte, err error) policy.Decision {
	var script string
	if err == nil {
		script, err = parseScriptLine(line)
	}
	if err == nil {
		return judge(script)
	}
	d := policy.Decision{
		Verdict: policy.Deny, Reason: policy.Syntax,
		Detail: err.Error(), Suggestion: `Send one JSON object a line: {"command": SCRIPT}.`,
	}
	if errors.Is(err, lines.ErrTooLong) {
		d.Reason = policy.Limit
	}
	return d
}

func parseScriptLine(line []byte) (string, error) {
	members, err := lines.Object(line, "command")
	if err != nil {
		return "", err
	}
	var script string
	if value := members["command"]; value.Kind() != '"' ||
		json.Unmarshal(value, &script, jsontext.AllowInvalidUTF8(true)) != nil {
		return "", errors.New(`"command" must be the script, as a string`)
	}
	return script, nil
}

// Print writes a decision for a person to read, or as one line of JSON.
func Print(w io.Writer, d policy.Decision, asJSON bool) error {
	if asJSON {
		str, err := json.Marshal(d, jsontext.AllowInvalidUTF8(true))
		if err == nil {
			_, err = fmt.Fprintln(w, text.JSON(string(str)))
		}
		return err
	}
	rows := []string{string(d.Verdict)}
	if d.Verdict != policy.Allow {
		rows[0] += fmt.Sprintf(" (%s): %s", d.Reason, d.Detail)
	}
	for _, part := range d.Commands {
		if part.Command != "" {
			rows = append(rows, fmt.Sprintf("  %-5s  %s", part.Verdict, part.Command))
		}
	}
	if d.Suggestion != "" {
		rows = append(rows, d.Suggestion)
	}
	_, err := fmt.Fprintln(w, text.Block(strings.Join(rows, "\n")))
	return err
}
