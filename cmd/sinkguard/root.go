package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/version"
	"github.com/sinkguard/sinkguard/sink"
)

// app holds what the commands share.
type app struct {
	log        *zap.Logger // diagnostics, on stderr
	presets    []string
	configPath string // --config
	started    bool   // the command line was accepted
}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "sinkguard",
		Short: "Stand between a model and the shell",
		Long: `sinkguard stands between a model and the shell. It screens the arguments that
reach an MCP server, and offers a shell tool that runs commands under a policy.

Exit status: 0 done or allowed, 1 refused or failed, 2 wrong usage or config.`,
		Example: `  sinkguard proxy -- npx some-server    guard a stdio MCP server
  sinkguard serve --root ~/project      offer execute_command in a project
  sinkguard check < calls.jsonl         try a config on tool calls`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			// An unset variable in --config "$F" must not select the default policy.
			if cmd.Flags().Changed("config") && a.configPath == "" {
				return usagef("--config is empty; name a file, or leave the flag out to use the default")
			}
			// Cobra checks these only after this hook.
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			a.started = true
			return nil
		},
	}
	// Set no template: text/template would stop the linker from dropping unused methods.
	root.PersistentFlags().StringVar(&a.configPath, "config", "",
		"read the config from `FILE` (default $XDG_CONFIG_HOME/sinkguard/config.yaml)")

	root.AddCommand(newProxyCommand(a))
	root.AddCommand(newServeCommand(a))
	root.AddCommand(newCheckCommand(a))
	root.AddCommand(newExplainCommand(a))
	root.AddCommand(newLogCommand(a))
	root.AddCommand(newUndoCommand(a))
	root.AddCommand(newActivityCommand(a))
	root.AddCommand(newApproveCommand(a))
	root.AddCommand(newSuggestCommand(a))
	root.AddCommand(newWrapCommand(a))
	root.AddCommand(newUnwrapCommand(a))
	root.AddCommand(newDoctorCommand(a))
	root.AddCommand(newVersionCommand())
	return root
}

func (a *app) warn(warnings ...string) {
	for _, warning := range warnings {
		a.log.Warn(warning)
	}
}

// addPresetFlag gives a command --preset, which loadConfig then applies.
func (a *app) addPresetFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.presets, "preset", nil,
		"apply the built-in rules for the server `NAME`, in deny mode; repeatable ("+strings.Join(preset.Names(),
			", ")+")")
}

// loadConfig reads the file that --config names, or else the default one.
func (a *app) loadConfig() (*config.File, error) {
	file, err := config.Load(a.configPath, a.presets...)
	if err != nil {
		return nil, usageError{err}
	}
	a.warn(file.Warnings...)
	return file, nil
}

// newGuard builds the guard for the server that --name names and argv starts, if any.
func (a *app) newGuard(file *config.File, server string, argv ...string) (*sink.Guard, error) {
	if warning := file.ServerWarning(server); warning != "" {
		a.log.Warn(warning)
	}
	guard, err := serverGuard(file, server, "", argv)
	if err != nil {
		return nil, usageError{err}
	}
	if names := guard.DeniesAllCommands(); len(names) > 0 {
		a.log.Warn(fmt.Sprintf("every command line in %q will be refused, since no rule allows any. Beside "+
			"command_args, "+
			`set "commands: {profile: open}" to pass all but privilege and system administration, `+
			"or list programs in commands.allow", names))
	}
	return guard, nil
}
