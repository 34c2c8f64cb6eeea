package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/activity"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate/kept"
	"github.com/sinkguard/sinkguard/internal/proc"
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
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("server") && options.Server == "" {
				return usagef("--server is empty; name a server, or leave the flag out")
			}
			file, err := a.loadForPerson(cmd)
			if err != nil {
				return err
			}
			a.warnOfDamagedRules(file.StateDir)
			tell := func(message string) { a.log.Info(message) }
			return activity.Print(cmd.Context(), cmd.OutOrStdout(), file.StateDir, options, tell)
		},
	}
	cmd.Flags().BoolVar(&options.JSON, "json", false, "print one JSON object a line")
	cmd.Flags().BoolVarP(&options.Follow, "follow", "f", false, "keep going, and print each new finding or repeat")
	cmd.Flags().StringVar(&options.Server, "server", "", "show only the server `NAME`; the shell of serve is sinkguard")
	return cmd
}

func (a *app) warnOfDamagedRules(stateDir string) {
	for _, problem := range kept.In(stateDir).Damaged() {
		a.log.Warn(problem)
	}
}

// loadForPerson loads the config for a command that the model must not run. Servers go
// on with their last good config after a broken edit, so this goes on too.
func (a *app) loadForPerson(cmd *cobra.Command) (*config.File, error) {
	if proc.UnderSinkguard() {
		return nil, errors.New(cmd.Name() + " does not work from a command or server that sinkguard started; " +
			"the user must run it in a terminal of their own")
	}
	file, err := a.loadConfig()
	if err == nil {
		return file, nil
	}
	file, salvageErr := config.Salvage(a.configPath)
	if salvageErr != nil {
		return nil, err
	}
	a.log.Warn(fmt.Sprintf("the config is broken, so only its state_dir is used (%s): %v", file.StateDir, err))
	return file, nil
}
