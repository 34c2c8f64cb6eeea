package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/gate/pending"
	"github.com/sinkguard/sinkguard/internal/proc"
)

func newApproveCommand(a *app) *cobra.Command {
	var stateDir string
	cmd := &cobra.Command{
		Use:   "approve [flags] [ID]",
		Short: "Let a refused command run once",
		Long: `Approve prints the command that waits under ID and approves it. The identical
call then runs once, if the model sends it within 15 minutes.

Without ID it shows every command that waits, and approves none.`,
		Example: `  sinkguard approve              read what waits
  sinkguard approve k3fz7qw2ab   approve one`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if proc.UnderSinkguard() {
				return errors.New("approve does not work from a command or server that sinkguard started; the user must run it in a terminal of their own")
			}
			file, err := a.loadConfig()
			if err != nil {
				return err
			}
			if stateDir != "" {
				file.StateDir = stateDir
			}
			if len(args) == 0 {
				return listWaiting(cmd.OutOrStdout(), file.StateDir)
			}
			return approve(cmd.OutOrStdout(), file, strings.ToLower(strings.TrimSpace(args[0])))
		},
	}
	cmd.Flags().StringVar(&stateDir, "state-dir", "", "look in `DIR` instead of the config's state_dir, as for a Go server that has no config")
	return cmd
}

func approve(out io.Writer, file *config.File, id string) error {
	// First, so that no approval goes unrecorded for want of a log.
	auditLog, closeAudit, err := audit.Open(file.StateDir, int64(file.Audit.MaxSize))
	if err != nil {
		return err
	}
	defer func() { _ = closeAudit() }()

	entry, err := pending.In(file.StateDir).Approve(id)
	if errors.Is(err, pending.ErrUnknown) {
		return fmt.Errorf("nothing waits under %q in %s: it was used, has expired, or belongs to another config. Have the call sent again for a new id",
			id, file.StateDir)
	}
	if err != nil {
		return err
	}
	audit.ApprovedInTerminal(auditLog, entry.Question, entry.ID)
	_, err = fmt.Fprintf(out, "%s\n\nApproved %s. The identical call will run once, if it is sent within %s.\n",
		entry.Question, entry.ID, minutesUntil(entry.Expires))
	return err
}

func listWaiting(out io.Writer, stateDir string) error {
	entries, err := pending.In(stateDir).List()
	if err != nil {
		return err
	}
	blocks := make([]string, len(entries))
	for i, entry := range entries {
		status := "waits"
		if entry.Approved {
			status = "is approved and not yet used"
		}
		blocks[i] = fmt.Sprintf("== %s %s; it expires in %s\n%s", entry.ID, status, minutesUntil(entry.Expires), entry.Question)
	}
	if len(blocks) == 0 {
		blocks = []string{"Nothing waits for approval."}
	}
	_, err = fmt.Fprintln(out, strings.Join(blocks, "\n\n"))
	return err
}

func minutesUntil(t time.Time) string {
	return fmt.Sprintf("%d min", max(1, time.Until(t).Round(time.Minute)/time.Minute))
}
