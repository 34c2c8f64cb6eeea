package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/lines"
	"github.com/sinkguard/sinkguard/internal/rulenames"
	"github.com/sinkguard/sinkguard/sink"
)

func newCheckCommand(a *app) *cobra.Command {
	var server string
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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("check takes no arguments; give it the calls on stdin, as in: sinkguard check < calls.jsonl")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.loadConfig()
			if err != nil {
				return err
			}
			guard, err := a.newGuard(file, server)
			if err != nil {
				return err
			}
			var others map[string][]rulenames.Block
			if server == "" {
				others = toolRulesByServer(file)
			}
			allAllowed, err := lines.Answer(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(),
				func(line []byte, err error) (sink.Decision, bool) {
					d := checkLine(guard, line, err)
					a.pointToSections(others, line)
					return d, d.Allowed
				})
			if err == nil && !allAllowed {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().StringVar(&server, "name", "", "also apply the config's section for `SERVER`")
	a.addPresetFlag(cmd)
	return cmd
}

func toolRulesByServer(file *config.File) map[string][]rulenames.Block {
	rules := map[string][]rulenames.Block{}
	for server, section := range file.Servers {
		if len(section.Guard.Tools) > 0 {
			rules[server] = rulenames.Of(section.Guard)[1:]
		}
	}
	return rules
}

// pointToSections tells of each section not in use that has a rule for the line's
// tool, and removes it from unused, so that it is told of once.
func (a *app) pointToSections(unused map[string][]rulenames.Block, line []byte) {
	if len(unused) == 0 {
		return
	}
	tool, _, err := parseCall(line)
	for _, server := range slices.Sorted(maps.Keys(unused)) {
		if err == nil && slices.ContainsFunc(unused[server], func(b rulenames.Block) bool { return b.Covers(tool) }) {
			a.log.Warn(fmt.Sprintf("the rules for %.80q in servers.%s do not apply here; add --name %[2]q", tool, server))
			delete(unused, server)
		}
	}
}

// checkLine screens one line, or refuses it if it could not be read.
func checkLine(guard *sink.Guard, line []byte, err error) sink.Decision {
	var tool string
	var arguments []byte
	if err == nil {
		tool, arguments, err = parseCall(line)
	}
	if err != nil {
		return sink.Decision{
			Verdict:  sink.DenyUninspectable,
			Detail:   err.Error(),
			FixHints: []string{`Send one JSON object a line: {"tool": NAME, "arguments": {...}}.`},
		}
	}
	return guard.Check(tool, arguments)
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
		if misnamed, err := lines.Object(line, "args", "argument", "input", "parameters", "params"); err != nil || len(misnamed) > 0 {
			return "", nil, errors.New(`the key for the arguments must be "arguments"`)
		}
	}
	return tool, members["arguments"], nil
}
