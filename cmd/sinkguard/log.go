package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/history"
)

func newLogCommand(a *app) *cobra.Command {
	var flags historyFlags
	var options history.LogOptions
	cmd := &cobra.Command{
		Use:   "log [flags] [ID]",
		Short: "List a workspace's calls and what they changed",
		Long: `Log lists the calls made in a workspace, oldest first, each with its time,
verdict, exit status, command and changed files. With the ID of a change it
shows that one alone, and shortens nothing.`,
		Example: `  sinkguard log
  sinkguard log --diff | less
  sinkguard log --json | jq -r '.writes[].path'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, id, err := a.openHistory(cmd, flags, args)
			if err != nil {
				return err
			}
			options.ID = id
			return h.Log(cmd.Context(), cmd.OutOrStdout(), options)
		},
	}
	flags.addRoot(cmd)
	cmd.Flags().BoolVar(&options.JSON, "json", false, "print one JSON object a line")
	cmd.Flags().BoolVar(&options.Diff, "diff", false, "show each change as a unified diff")
	cmd.Flags().BoolVar(&options.Secrets, "secrets", false, "let --diff show what is in .env files and in shell.hide")
	return cmd
}

// historyFlags are what log and undo share.
type historyFlags struct{ root string }

func (f *historyFlags) addRoot(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.root, "root", "", "use `DIR` as the workspace (default: shell.root, or the one that holds the working directory)")
}

// openHistory returns the workspace's history, and the ID in args if there is one.
func (a *app) openHistory(cmd *cobra.Command, flags historyFlags, args []string) (h *history.History, id string, err error) {
	// An unset variable must not select some other change or workspace.
	if cmd.Flags().Changed("root") && flags.root == "" {
		return nil, "", usagef("--root is empty; name a folder, or leave the flag out")
	}
	if len(args) > 0 {
		if id = args[0]; id == "" {
			return nil, "", usagef("the ID is empty; name a change, or leave it out")
		}
	}
	file, err := a.loadConfig()
	if err != nil {
		return nil, "", err
	}
	root, err := history.FindRoot(cmp.Or(flags.root, file.Shell.Root), file.StateDir)
	switch {
	case err != nil && flags.root == "" && file.Shell.Root != "":
		return nil, "", usageError{file.ErrorAt("shell.root", err)}
	case err != nil:
		return nil, "", usageError{fmt.Errorf("--root: %w", err)}
	}
	config := file.ShellConfig()
	config.Root = root
	if h, err = history.Open(config, func(message string) { a.log.Warn(message) }); err != nil {
		return nil, "", usageError{err}
	}
	return h, id, nil
}
