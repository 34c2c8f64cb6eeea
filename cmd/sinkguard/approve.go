package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/activity"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/text"
)

func newActivityCommand(a *app) *cobra.Command {
	var options activity.Options
	cmd := &cobra.Command{
		Use:   "activity [flags]",
		Short: "Show what was refused or found",
		Long: `Activity lists the refusals and findings of every server and shell, oldest first,
with repeats folded. A refused value is shown as a short excerpt for three days.

If one is a false alarm, "sinkguard approve --always ID" lets such calls through.`,
		Example: `  sinkguard activity
  sinkguard activity --follow --server github
  sinkguard activity --json | jq -r .verdict`,
		Args: cobra.NoArgs,
		RunE: withConfig(a.loadForPerson, func(cmd *cobra.Command, file *config.File, _ []string) error {
			if err := checkNotEmpty(cmd, "server", "a server"); err != nil {
				return err
			}
			a.warnAll(kept.In(file.StateDir).Damaged())
			return activity.Print(cmd.Context(), os.Stdout, file.StateDir, options, func(s string) { a.log.Info(s) })
		}),
	}
	cmd.Flags().BoolVar(&options.JSON, "json", false, "print one JSON object a line")
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "keep going, and print each new finding or repeat")
	cmd.Flags().StringVar(&options.Server, "server", "", "show only the server `NAME`; the shell of serve is sinkguard")
	return cmd
}

func newApproveCommand(a *app) *cobra.Command {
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
		Args: cobra.MaximumNArgs(1),
	}
	always := cmd.Flags().Bool("always", false, "keep the narrowest rule that lets such calls run")
	drop := cmd.Flags().Bool("drop", false, "drop the kept rule ID")
	stateDir := cmd.Flags().String("state-dir", "",
		"look in `DIR` instead of the config's state_dir, as for a Go server that has no config")
	cmd.RunE = withConfig(a.loadForPerson, func(_ *cobra.Command, file *config.File, args []string) error {
		file.StateDir = cmp.Or(*stateDir, file.StateDir)
		switch id := strings.ToLower(strings.TrimSpace(cmp.Or(args...))); {
		case *drop && len(args) == 0:
			return usagef(`name the rule to drop; "sinkguard approve --always" lists them`)
		case *drop:
			return dropKept(file.StateDir, id)
		case len(args) > 0:
			return approve(file, id, *always)
		case *always:
			return a.listKept(file.StateDir)
		}
		return listWaiting(file.StateDir)
	})
	return cmd
}

// loadForPerson loads the config for a command that the model must not run. Servers go
// on with their last good config after a broken edit, so this goes on too.
func (a *app) loadForPerson() (*config.File, error) {
	if proc.UnderSinkguard() {
		return nil, errors.New("activity and approve do not work from a command or server that sinkguard started; " +
			"the user must run it in a terminal of their own")
	}
	file, err := a.loadConfig()
	if err == nil {
		return file, nil
	}
	if file = config.Salvage(a.configPath); file == nil {
		return nil, err
	}
	a.warn(fmt.Sprintf("the config is broken, so only its state_dir is used (%s): %v", file.StateDir, err))
	return file, nil
}

// showRequest prints what id stands for. It returns the question that waits under it, and the rule
// that lets such calls run; either may be nil.
func showRequest(stateDir, id string) (*gate.Request, *approval.Grant, error) {
	entry, err := gate.ApprovalsIn(stateDir).Find(id)
	if errors.Is(err, gate.ErrUnknownID) {
		finding, found, findErr := activity.Find(stateDir, id)
		if !found {
			return nil, nil, cmp.Or(findErr, fmt.Errorf("nothing waits under %q in %s: it was used, has expired, or "+
				"belongs to another config. Have the call sent again for a new id", id, stateDir))
		}
		if entry, err = gate.ApprovalsIn(stateDir).Find(finding.ApprovalID); err != nil {
			return nil, finding.Always, printf("%s\n\n", finding)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	return &entry, entry.Question.Always, printf("%s\n\n", entry.Question)
}

func approve(file *config.File, id string, always bool) error {
	// First, so that no approval goes unrecorded for want of a log.
	auditLog, closeAudit, err := audit.Open(file.StateDir, int64(file.Audit.MaxSize))
	if err != nil {
		return err
	}
	defer func() { _ = closeAudit() }()

	waiting, grant, err := showRequest(file.StateDir, id)
	switch {
	case err != nil:
		return err
	case waiting == nil && grant == nil:
		return errors.New("no kept rule can lift this: change the config, or the call. " +
			"If it is more than three days old, have the call sent again")
	case always && grant == nil:
		return fmt.Errorf("no rule can stand for this call; approve it once, with: sinkguard approve %s", id)
	case !always && waiting == nil:
		return fmt.Errorf("no call waits, so nothing was approved. With --always, a rule is kept: %s",
			kept.Describe(*grant))
	case !always:
		entry, err := gate.ApprovalsIn(file.StateDir).Approve(waiting.ID)
		if err != nil {
			return err
		}
		audit.ApprovedInTerminal(auditLog, entry.Question, entry.ID)
		return printf("Approved %s. The identical call will run once, if it is sent within %d min.\n",
			entry.ID, max(1, minutes(time.Until(entry.Expires))))
	}

	rule, err := kept.In(file.StateDir).Keep(*grant)
	if err != nil {
		return fmt.Errorf("nothing was kept: %w", err)
	}
	audit.Kept(auditLog, rule.Grant, rule.ID)
	if waiting != nil {
		gate.ApprovalsIn(file.StateDir).Withdraw(waiting.Key)
	}
	next := "Running servers honour it now: have the call sent again."
	if needsRestart(rule) {
		next = fmt.Sprintf("Restart server %q in your client: a confined server gets its paths when it starts.",
			rule.Server)
	}
	return printf("Kept this rule:\n%s\n\n%s To take it back: sinkguard approve --drop %s\n",
		showRule(rule), next, rule.ID)
}

// needsRestart reports whether rule gives a path to a confined server, whose sandbox cannot change while it runs.
func needsRestart(rule kept.Rule) bool {
	return rule.Server != "" && len(rule.Read)+len(rule.Write) > 0
}

func showRule(rule kept.Rule) (shown string) {
	source, _ := kept.Format(rule.Grant)     // it was formatted to be kept
	_, source, _ = strings.Cut(source, "\n") // after the version
	for line := range strings.Lines(source) {
		shown += "    " + text.Block(line)
	}
	return shown + "What it gives up: " + kept.Describe(rule.Grant)
}

func (a *app) listKept(stateDir string) error {
	a.warnAll(kept.In(stateDir).Damaged())
	var blocks []string
	for _, r := range kept.In(stateDir).Rules() {
		blocks = append(blocks,
			fmt.Sprintf("== %s was kept on %s\n%s", r.ID, r.Kept.Format(time.DateOnly), showRule(r)))
	}
	return printf("%s\n", cmp.Or(strings.Join(blocks, "\n\n"), "No rules are kept."))
}

func dropKept(stateDir, id string) error {
	rule, err := kept.In(stateDir).Drop(id)
	until := "no longer holds"
	switch {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf(`no rule is kept under %q in %s; "sinkguard approve --always" lists them`, id, stateDir)
	case err != nil:
		return err
	case needsRestart(rule):
		until = "holds until you restart the server"
	}
	return printf("Dropped %s, which %s: %s\n", rule.ID, until, cmp.Or(kept.Describe(rule.Grant), "it was damaged."))
}

// listWaiting prints each reason for asking once, above the whole commands that wait for it. The latest comes last.
func listWaiting(stateDir string) error {
	requests, err := gate.ApprovalsIn(stateDir).List()
	if err != nil {
		return err
	}
	var blocks, approved []string
	commands := map[string]string{} // by reason
	for _, r := range requests {
		if r.Approved {
			approved = append(approved, r.ID)
			continue
		}
		q := r.Question
		for i, part := range q.Parts {
			if why, more, _ := strings.Cut(part.Why, "\n"); why != "" && more == "" &&
				strings.Contains(q.Command, part.Command) {
				q.Parts[i].Command, q.Parts[i].Why = why, ""
			}
		}
		sections := strings.SplitN(q.String(), "\n\n", 3) // the title, the command, and all else
		reason := strings.TrimSpace(text.Line(q.Title) + "\n" + strings.Join(sections[2:], ""))
		commands[reason] += fmt.Sprintf("\n== %s, asked %d min ago\n%s", r.ID, minutes(time.Since(r.Asked())),
			sections[1])
		blocks = append(slices.DeleteFunc(blocks, func(other string) bool { return other == reason }), reason)
	}
	for i, reason := range blocks {
		blocks[i] += commands[reason]
	}
	list := cmp.Or(strings.Join(blocks, "\n\n"), "Nothing waits for approval.")
	if len(approved) > 0 {
		list += "\n\nApproved, and not yet used: " + strings.Join(approved, ", ")
	}
	return printf("%s\n", list)
}

func minutes(d time.Duration) int { return int(d.Round(time.Minute).Minutes()) }
