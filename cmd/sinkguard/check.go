package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/dryrun"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/ask"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/lines"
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
				return errors.New("check takes no arguments; give it the calls on stdin, as in: sinkguard check < " +
					"calls.jsonl")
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
			kept := gate.Gate{Guard: guard, Server: server, Prompter: ask.New(file.StateDir, nil)}
			guard = kept.CurrentGuard()
			var unused lint.Unused
			if server == "" {
				if err := file.Err(); err != nil {
					return usageError{err}
				}
				unused = lint.NewUnused(file)
			}
			allAllowed, err := lines.Answer(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(),
				func(line []byte, err error) (sink.Decision, bool) {
					tool, d := dryrun.Call(guard, line, err)
					if tool != "" {
						a.warn(unused.Check(tool)...)
					}
					return d, d.Allowed
				})
			if err == nil && !allAllowed {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().StringVar(&server, "name", "", "also apply the config's section and the kept rules for `SERVER`")
	a.addPresetFlag(cmd)
	return cmd
}
