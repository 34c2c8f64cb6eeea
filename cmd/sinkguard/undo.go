package main

import "github.com/spf13/cobra"

func newUndoCommand(a *app) *cobra.Command {
	var flags historyFlags
	var force, putBack bool
	cmd := &cobra.Command{
		Use:   "undo [flags] [ID]",
		Short: "Revert what a call changed",
		Long: `Undo restores the contents, modes, links and folders that a call changed, and
removes what it created. Without an ID from "sinkguard log" it takes the newest
change not yet undone, so repeating it walks back in time.

If a file has changed since, undo changes nothing. An undo is recorded as a
change of its own, and can be undone by its ID.`,
		Example: `  sinkguard undo
  sinkguard undo --root ~/project`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			h, id, err := a.openHistory(cmd, flags, args)
			if err != nil {
				return err
			}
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
	cmd.Flags().BoolVar(&force, "force", false, "overwrite files that have changed since")
	cmd.Flags().BoolVar(&putBack, "put-back", false, "instead, bring back the edits to protected files that were put back after the change")
	return cmd
}
