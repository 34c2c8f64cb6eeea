package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/history"
)

func newLogCommand(a *app) *cobra.Command {
	var flags historyFlags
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
			h, err := a.openHistory(cmd, flags, args)
			if err != nil {
				a.log.Info(`for what the proxy refused, run "sinkguard activity"`) // as when run in the home directory
				return err
			}
			options.IDs = args
			return h.Log(cmd.Context(), cmd.OutOrStdout(), options)
		},
	}
	flags.addRoot(cmd)
	cmd.Flags().BoolVar(&options.JSON, "json", false, "print one JSON object a line")
	cmd.Flags().BoolVar(&options.Diff, "diff", false, "show each change as a unified diff")
	cmd.Flags().BoolVar(&options.Net, "net", false, "show one diff for all the selected changes together")
	cmd.Flags().Var(&options.Since, "since",
		"select calls from `TIME` on: 90m, 2d, 14:30, 2026-12-01 or 2026-12-01T14:30")
	cmd.Flags().Var(&options.Until, "until", "select calls before `TIME`")
	cmd.Flags().StringArrayVar(&options.Paths, "path", nil,
		"select writes at or beneath `PATH`, which may be a glob (repeatable)")
	cmd.Flags().BoolVar(&options.Ignored, "ignored", false, "show the files that git ignores too")
	cmd.Flags().BoolVar(&options.Secrets, "secrets", false, "let a diff show secret values, .env files and shell.hide")
	return cmd
}

// historyFlags are what log and undo share.
type historyFlags struct{ root string }

func (f *historyFlags) addRoot(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.root, "root", "",
		"use `DIR` as the workspace (default: shell.root, or the one that holds the working directory)")
}

// openHistory returns the workspace's history, and checks the IDs.
func (a *app) openHistory(cmd *cobra.Command, flags historyFlags, ids []string) (h *history.History, err error) {
	// An unset variable must not select some other change or workspace.
	if cmd.Flags().Changed("root") && flags.root == "" {
		return nil, usagef("--root is empty; name a folder, or leave the flag out")
	}
	if slices.Contains(ids, "") {
		return nil, usagef("the ID is empty; name a change, or leave it out")
	}
	file, err := a.loadConfig()
	if err != nil {
		return nil, err
	}
	root, err := history.FindRoot(cmp.Or(flags.root, file.Shell.Root), file.StateDir)
	switch {
	case err != nil && flags.root == "" && file.Shell.Root != "":
		return nil, usageError{file.ErrorAt("shell.root", err)}
	case err != nil:
		return nil, usageError{fmt.Errorf("--root: %w", err)}
	}
	config := file.ShellConfig()
	config.Root = root
	if h, err = history.Open(config, func(message string) { a.log.Warn(message) }); err != nil {
		return nil, usageError{err}
	}
	return h, nil
}
