package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/doctor"
	"github.com/sinkguard/sinkguard/shellexec"
)

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show what protection this machine gives",
		Long: `Doctor loads the config, tries the sandbox, and says which tier commands would
run in, why it is not a better one, and what that tier does not stop. Then it
lists the servers in your MCP clients: which are wrapped, and in which mode.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.loadConfig()
			if err != nil {
				return err
			}
			err = doctor.Report(cmd.OutOrStdout(), file)
			if bad, ok := errors.AsType[*shellexec.ConfigError](err); ok {
				return usageError{file.ShellError(bad)}
			}
			if err == nil && file.Err() != nil {
				return usageError{file.Err()}
			}
			return err
		},
	}
}
