package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/dryrun"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/lines"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

func newExplainCommand(a *app) *cobra.Command {
	var (
		flags  shellFlags
		asJSON bool
	)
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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("explain takes one script; put it in quotes, as in: sinkguard explain 'git push " +
					"origin'")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := a.loadConfig()
			if err != nil {
				return err
			}
			judge, err := shellexec.Explainer(flags.config(file))
			if err != nil {
				return flags.locateError(file, err)
			}
			var allowed bool
			if len(args) == 1 {
				d := judge(args[0])
				allowed, err = d.Verdict == policy.Allow, dryrun.Print(cmd.OutOrStdout(), d, asJSON)
			} else {
				allowed, err = lines.Answer(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(),
					func(line []byte, err error) (policy.Decision, bool) {
						d := dryrun.Script(judge, line, err)
						return d, d.Verdict == policy.Allow
					})
			}
			if err == nil && !allowed {
				return errReported
			}
			return err
		},
	}
	flags.addRoot(cmd)
	flags.addProfile(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the answer to SCRIPT as one line of JSON too")
	return cmd
}
