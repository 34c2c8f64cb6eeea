package main

import (
	"cmp"

	"github.com/spf13/cobra"
)

func newUndoCommand(a *app) *cobra.Command {
	var flags historyFlags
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
			h, err := a.openHistory(cmd, flags, args)
			if err != nil {
				return err
			}
			id := cmp.Or(args...)
			switch {
			case putBack && id == "":
				return usagef(`--put-back needs the ID of a change; "sinkguard log" shows what was put back after each`)
			case putBack:
				return h.Reapply(cmd.OutOrStdout(), id, force)
			}
			return h.Undo(cmd.OutOrStdout(), id, force)
		},
	}
	flags.addRoot(cmd)
	cmd.Flags().BoolVar(&force, "force", false,
		"overwrite files that have changed since; with an ID, revert an uncertain change")
	cmd.Flags().BoolVar(&putBack, "put-back", false,
		"instead, bring back the edits to protected files that were put back after the change")
	return cmd
}
