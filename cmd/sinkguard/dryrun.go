package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/lines"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
	"github.com/sinkguard/sinkguard/sink"
)

func newCheckCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Screen tool calls from stdin, and run nothing",
		Long: `Check screens tool calls as the proxy would, and runs nothing.

It reads one call a line from stdin, as {"tool": NAME, "arguments": {...}}, and
answers each with one line of JSON: allowed, verdict, argument, token, detail and
fix_hints. In warn mode allowed is true, and verdict still names the finding.
Nobody is asked: a command that needs approval is ask_command, and not allowed.

A line that is malformed or over 64 MiB is refused in either mode. A blank line
gets a blank answer. The exit status is 1 if any call is not allowed.`,
		Example: `  echo '{"tool":"clone","arguments":{"repo":"a/b; id"}}' | sinkguard check
  sinkguard check --config team.yaml --name github < calls.jsonl
  sinkguard check --preset mcp-ffmpeg < calls.jsonl`,
		Args: atMost(0, "check takes no arguments; give it the calls on stdin, as in: sinkguard check < calls.jsonl"),
	}
	server := cmd.Flags().String("name", "", "also apply the config's section and the kept rules for `SERVER`")
	a.addPresetFlag(cmd)
	cmd.RunE = withConfig(a.loadConfig, func(cmd *cobra.Command, file *config.File, _ []string) error {
		a.warnAll(lint.MissingSection(file, *server))
		guard, err := a.newGuard(file, *server)
		if err != nil {
			return err
		}
		guard = gate.WithKept(guard, *server, kept.In(file.StateDir).Rules(), a.log)
		var unused lint.Unused
		if *server == "" {
			if err := file.Err(); err != nil {
				return usageError{err}
			}
			unused = file.Servers
		}
		return answerLines(cmd, func(line []byte, err error) (sink.Decision, bool) {
			tool, arguments, err := parseCall(line, err)
			if err != nil {
				hints := []string{`Send one JSON object a line: {"tool": NAME, "arguments": {...}}.`}
				return sink.Decision{Verdict: sink.DenyUninspectable, Detail: err.Error(), FixHints: hints}, false
			}
			a.warnAll(unused.Check(tool))
			d := guard.Check(tool, arguments)
			if !file.ProxyFor(*server).Tools.Admits(tool) && !rules.IsRequestTool(tool) {
				detail := fmt.Sprintf("%.200q is left out by proxy.tools", tool)
				d = sink.Decision{Verdict: sink.DenyCommand, Detail: detail}
			}
			return d, d.Allowed
		})
	})
	return cmd
}

// parseCall reads a line of check's input, unless reading it failed with readErr.
func parseCall(line []byte, readErr error) (tool string, arguments []byte, err error) {
	members, err := lines.Object(line, "tool", "arguments")
	misnamed, misnamedErr := lines.Object(line, "args", "argument", "input", "parameters", "params")
	switch {
	case readErr != nil:
		err = readErr
	case err != nil:
	case json.Unmarshal(members["tool"], &tool) != nil || tool == "":
		err = errors.New(`"tool" must be the tool's name, as a string`)
	case members["arguments"] == nil && (misnamedErr != nil || len(misnamed) > 0): // they would pass unscreened
		err = errors.New(`the key for the arguments must be "arguments"`)
	}
	return tool, members["arguments"], err
}

func newExplainCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [flags] [SCRIPT]",
		Short: "Judge a shell script, and run nothing",
		Long: `Explain says whether execute_command would allow a script, ask first or deny it,
and why. It judges as this machine's sandbox tier would, and runs nothing. The
root need not exist.

Without SCRIPT it reads one {"command": SCRIPT} a line from stdin, and answers
each with one line of JSON: verdict, reason, detail, suggestion, commands and
read_only. The exit status is 1 if any script is not allowed.`,
		Example: `  sinkguard explain 'make test && git push'
  sinkguard explain --profile readonly 'sed -i s/a/b/ notes.txt'
  sinkguard explain --json < commands.jsonl`,
		Args: atMost(1, "explain takes one script; put it in quotes, as in: sinkguard explain 'git push origin'"),
	}
	var flags shellFlags
	flags.addRoot(cmd)
	flags.addProfile(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print the answer to SCRIPT as one line of JSON too")
	cmd.RunE = withConfig(a.loadConfig, func(cmd *cobra.Command, file *config.File, args []string) error {
		judge, err := shellexec.Explainer(flags.config(file))
		if err != nil {
			return flags.locateError(file, err)
		}
		if len(args) == 1 {
			d := judge(args[0])
			return verdict(d.Verdict == policy.Allow, printDecision(d, *asJSON))
		}
		return answerLines(cmd, func(line []byte, err error) (policy.Decision, bool) {
			d := judgeLine(judge, line, err)
			return d, d.Verdict == policy.Allow
		})
	})
	return cmd
}

// judgeLine judges the script on a line of explain's input, or refuses a line that cannot be read.
func judgeLine(judge func(string) policy.Decision, line []byte, readErr error) policy.Decision {
	var script string
	members, err := lines.Object(line, "command")
	d := policy.Decision{Verdict: policy.Deny, Reason: policy.Syntax,
		Suggestion: `Send one JSON object a line: {"command": SCRIPT}.`}
	switch value := members["command"]; {
	case readErr != nil:
		d.Reason, d.Detail = policy.Limit, readErr.Error()
	case err != nil:
		d.Detail = err.Error()
	case value.Kind() != '"' || json.Unmarshal(value, &script, jsontext.AllowInvalidUTF8(true)) != nil:
		d.Detail = `"command" must be the script, as a string`
	default:
		return judge(script)
	}
	return d
}

func printDecision(d policy.Decision, asJSON bool) error {
	if asJSON {
		line, err := json.Marshal(d, jsontext.AllowInvalidUTF8(true))
		return errors.Join(err, printf("%s\n", text.JSON(string(line))))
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
	return printf("%s\n", text.Block(strings.Join(rows, "\n")))
}

func answerLines[T any](cmd *cobra.Command, judge func(line []byte, readErr error) (T, bool)) error {
	return verdict(lines.Answer(cmd.Context(), os.Stdin, os.Stdout, judge))
}

// verdict ends a command whose output already says what was not allowed.
func verdict(allowed bool, err error) error {
	if err == nil && !allowed {
		return errReported
	}
	return err
}

// atMost is [cobra.MaximumNArgs] with advice in place of a count.
func atMost(n int, advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > n {
			return errors.New(advice)
		}
		return nil
	}
}
