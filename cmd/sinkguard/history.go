package main

import (
	"cmp"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/history"
	"github.com/sinkguard/sinkguard/shellexec"
)

const historyRootUsage = "use `DIR` as the workspace (default: shell.root, or the one that holds the working directory)"

func newLogCommand(a *app) *cobra.Command {
	var options history.LogOptions
	cmd := &cobra.Command{
		Use:   "log [flags] [ID...]",
		Short: "List a workspace's calls and what they changed",
		Long: `Log lists the calls made in a workspace, oldest first, each with its time,
verdict, exit status, command and changed files. With the IDs of changes it
shows those alone, and shortens nothing. Files that git ignores are only counted.`,
		Example: `  sinkguard log
  sinkguard log --diff | less
  sinkguard log --net --since 2h --path src
  sinkguard log --json | jq -r '.writes[].path'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Net && options.JSON {
				return usagef("--net prints one diff, and has no JSON form")
			}
			h, err := a.openHistory(cmd, args)
			if err != nil {
				a.log.Info(`for what the proxy refused, run "sinkguard activity"`) // as when run in the home directory
				return usageError{err}
			}
			options.IDs = args
			return h.Log(cmd.Context(), os.Stdout, options)
		},
	}
	flags := cmd.Flags()
	flags.String("root", "", historyRootUsage)
	flags.BoolVar(&options.JSON, "json", false, "print one JSON object a line")
	flags.BoolVar(&options.Diff, "diff", false, "show each change as a unified diff")
	flags.BoolVar(&options.Net, "net", false, "show one diff for all the selected changes together")
	flags.Var(&options.Since, "since", "select calls from `TIME` on: 90m, 2d, 14:30, 2026-12-01 or 2026-12-01T14:30")
	flags.Var(&options.Until, "until", "select calls before `TIME`")
	flags.StringArrayVar(&options.Paths, "path", nil,
		"select writes at or beneath `PATH`, which may be a glob (repeatable)")
	flags.BoolVar(&options.Ignored, "ignored", false, "show the files that git ignores too")
	flags.BoolVar(&options.Secrets, "secrets", false, "let a diff show secret values, .env files and shell.hide")
	return cmd
}

func newUndoCommand(a *app) *cobra.Command {
	var force, putBack bool
	cmd := &cobra.Command{
		Use:   "undo [flags] [ID]",
		Short: "Revert what a call changed",
		Long: `Undo restores the files, directories and git state that a call changed, and
removes what it created. Without an ID from "sinkguard log" it takes the change
that wrote last and is not yet undone, so repeating it walks back in time.

Undo changes nothing if a file has changed since, git has moved on, or a program
has one of the files open for writing. It keeps a copy of all that it replaces:
an undo is a change of its own, and can be undone by its ID.`,
		Example: `  sinkguard undo
  sinkguard undo --root ~/project`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch h, err := a.openHistory(cmd, args); {
			case err != nil:
				return usageError{err}
			case !putBack:
				return h.Undo(os.Stdout, cmp.Or(args...), force)
			case len(args) == 0:
				return usagef(`--put-back needs the ID of a change; "sinkguard log" shows what was put back after each`)
			default:
				return h.Reapply(os.Stdout, args[0], force)
			}
		},
	}
	flags := cmd.Flags()
	flags.String("root", "", historyRootUsage)
	flags.BoolVar(&force, "force", false,
		"overwrite files that have changed since; with an ID, revert an uncertain change")
	flags.BoolVar(&putBack, "put-back", false,
		"instead, bring back the edits to protected files that were put back after the change")
	return cmd
}

// openHistory returns the history of the workspace that cmd names, and checks the IDs.
func (a *app) openHistory(cmd *cobra.Command, ids []string) (*history.History, error) {
	if slices.Contains(ids, "") { // an unset variable must not select some other change
		return nil, usagef("the ID is empty; name a change, or leave it out")
	}
	file, err := a.loadConfig()
	if err = cmp.Or(checkNotEmpty(cmd, "root", "a directory"), err); err != nil {
		return nil, err
	}
	flags := shellFlags{root: cmd.Flag("root").Value.String()}
	c := flags.config(file)
	if c.Root, err = history.FindRoot(c.Root, file.StateDir); err != nil {
		return nil, flags.locateError(file, &shellexec.ConfigError{Key: "root", Err: err})
	}
	return history.Open(c, a.warn)
}
