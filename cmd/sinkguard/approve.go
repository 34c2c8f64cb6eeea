package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/activity"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/gate/pending"
	"github.com/sinkguard/sinkguard/internal/text"
)

func newApproveCommand(a *app) *cobra.Command {
	var stateDir string
	var always, drop bool
	cmd := &cobra.Command{
		Use:   "approve [flags] [ID]",
		Short: "Let a refused call run, once or always",
		Long: `Approve prints the command that waits under ID and approves it. The identical
call then runs once, if the model sends it within 15 minutes.

With --always it prints the narrowest rule that lets such calls run, and keeps it
in state_dir. Running servers honour it at once, but a confined server gets a path
only when it restarts. ID is then an approval id, or an id from "sinkguard activity".

Without ID it approves nothing: it lists what waits, or with --always what is kept.`,
		Example: `  sinkguard approve                       read what waits
  sinkguard approve k3fz7qw2ab            approve one call
  sinkguard approve --always k3fz7qw2ab   keep a rule for such calls
  sinkguard approve --always              list the kept rules
  sinkguard approve --drop 3fa85f64c2d1   drop one`,
		Args: func(cmd *cobra.Command, args []string) error {
			if drop && len(args) == 0 {
				return errors.New(`name the rule to drop; "sinkguard approve --always" lists them`)
			}
			return cobra.MaximumNArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := a.loadForPerson(cmd)
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			file.StateDir = cmp.Or(stateDir, file.StateDir)
			switch {
			case len(args) == 0 && always:
				a.warnOfDamagedRules(file.StateDir)
				return listKept(out, file.StateDir)
			case len(args) == 0:
				return listWaiting(out, file.StateDir)
			}
			id := strings.ToLower(strings.TrimSpace(args[0]))
			if drop {
				return dropKept(out, file.StateDir, id)
			}
			return approve(out, file, id, always)
		},
	}
	cmd.Flags().BoolVar(&always, "always", false, "keep the narrowest rule that lets such calls run")
	cmd.Flags().BoolVar(&drop, "drop", false, "drop the kept rule ID")
	cmd.Flags().StringVar(&stateDir, "state-dir", "",
		"look in `DIR` instead of the config's state_dir, as for a Go server that has no config")
	return cmd
}

// A request is what an id stands for: a waiting question, a finding, or both.
type request struct {
	shown   fmt.Stringer
	waiting *pending.Entry
	always  *approval.Grant
}

func findRequest(stateDir, id string) (r request, err error) {
	entry, err := pending.In(stateDir).Find(id)
	if err == nil {
		return request{entry.Question, &entry, entry.Question.Always}, nil
	}
	if !errors.Is(err, pending.ErrUnknown) {
		return r, err
	}
	finding, found, err := activity.Find(stateDir, id)
	if !found {
		return r, cmp.Or(err,
			fmt.Errorf("nothing waits under %q in %s: it was used, has expired, or belongs to another config. "+
				"Have the call sent again for a new id", id, stateDir))
	}
	if entry, err := pending.In(stateDir).Find(finding.ApprovalID); err == nil {
		return request{entry.Question, &entry, entry.Question.Always}, nil
	}
	return request{shown: finding, always: finding.Always}, nil
}

func approve(out io.Writer, file *config.File, id string, always bool) error {
	// First, so that no approval goes unrecorded for want of a log.
	auditLog, closeAudit, err := audit.Open(file.StateDir, int64(file.Audit.MaxSize))
	if err != nil {
		return err
	}
	defer func() { _ = closeAudit() }()

	r, err := findRequest(file.StateDir, id)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "%s\n\n", r.shown) // the next write fails too
	switch {
	case always && r.always != nil:
		return keep(out, file.StateDir, auditLog, r)
	case r.waiting != nil && always:
		return fmt.Errorf("no rule can stand for this call; approve it once, with: sinkguard approve %s", id)
	case r.waiting == nil && r.always == nil:
		return errors.New("no kept rule can lift this: change the config, or the call. " +
			"If it is more than three days old, have the call sent again")
	case r.waiting == nil:
		return fmt.Errorf("no call waits, so nothing was approved. With --always, a rule is kept: %s",
			kept.Describe(*r.always))
	}
	entry, err := pending.In(file.StateDir).Approve(r.waiting.ID)
	if err != nil {
		return err
	}
	audit.ApprovedInTerminal(auditLog, entry.Question, entry.ID)
	_, err = fmt.Fprintf(out, "Approved %s. The identical call will run once, if it is sent within %s.\n",
		entry.ID, minutesUntil(entry.Expires))
	return err
}

func keep(out io.Writer, stateDir string, auditLog *zap.Logger, r request) error {
	rule, err := kept.In(stateDir).Keep(*r.always)
	if err != nil {
		return fmt.Errorf("nothing was kept: %w", err)
	}
	audit.Kept(auditLog, rule.Grant, rule.ID)
	if r.waiting != nil {
		_ = pending.In(stateDir).Withdraw(r.waiting.Key) // what stays behind expires
	}
	next := "Running servers honour it now: have the call sent again."
	if needsRestart(rule) {
		next = fmt.Sprintf("Restart server %q in your client: a confined server gets its paths when it starts.",
			rule.Server)
	}
	_, err = fmt.Fprintf(out, "Kept this rule:\n%s\n\n%s To take it back: sinkguard approve --drop %s\n",
		showRule(rule), next, rule.ID)
	return err
}

// needsRestart reports whether rule gives a path to a confined server, whose sandbox cannot change while it runs.
func needsRestart(rule kept.Rule) bool {
	return rule.Server != "" && len(rule.Read)+len(rule.Write) > 0
}

func showRule(rule kept.Rule) string {
	source, _ := kept.Format(rule.Grant)     // it was formatted to be kept
	_, source, _ = strings.Cut(source, "\n") // after the version
	var b strings.Builder
	for line := range strings.Lines(source) {
		b.WriteString("    " + text.Block(line))
	}
	return b.String() + "What it gives up: " + kept.Describe(rule.Grant)
}

func listKept(out io.Writer, stateDir string) error {
	var blocks []string
	for _, rule := range kept.In(stateDir).Rules() {
		blocks = append(blocks,
			fmt.Sprintf("== %s was kept on %s\n%s", rule.ID, rule.Kept.Format(time.DateOnly), showRule(rule)))
	}
	_, err := fmt.Fprintln(out, cmp.Or(strings.Join(blocks, "\n\n"), "No rules are kept."))
	return err
}

func dropKept(out io.Writer, stateDir, id string) error {
	rule, err := kept.In(stateDir).Drop(id)
	if errors.Is(err, kept.ErrUnknown) {
		return fmt.Errorf(`no rule is kept under %q in %s; "sinkguard approve --always" lists them`, id, stateDir)
	}
	if err != nil {
		return err
	}
	until := "no longer holds"
	if needsRestart(rule) {
		until = "holds until you restart the server"
	}
	_, err = fmt.Fprintf(out, "Dropped %s, which %s: %s\n", rule.ID, until,
		cmp.Or(kept.Describe(rule.Grant), "it was damaged."))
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
		blocks[i] = fmt.Sprintf("== %s %s; it expires in %s\n%s", entry.ID, status, minutesUntil(entry.Expires),
			entry.Question)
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
