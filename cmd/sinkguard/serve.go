package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/stdio"
)

func newServeCommand(a *app) *cobra.Command {
	var flags shellFlags
	cmd := &cobra.Command{
		Use:   "serve [flags]",
		Short: "Offer a shell to an MCP client",
		Long: `Serve is a stdio MCP server whose execute_command tool runs bash in one
workspace, under the rules of the config's shell section and inside a sandbox.`,
		Example: `  sinkguard serve --root ~/project
  sinkguard serve --root ~/project --profile readonly`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), flags) },
	}
	flags.addRoot(cmd)
	flags.addProfile(cmd)
	return cmd
}

func (a *app) serve(ctx context.Context, flags shellFlags) (err error) {
	file, err := a.loadConfig()
	if err != nil {
		return err
	}
	guard, err := a.newGuard(file, "")
	if err != nil {
		return err
	}
	executor, err := a.newExecutor(file, flags)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, executor.Close()) }()
	auditLog, closeAudit, err := audit.Open(file.StateDir, int64(file.Audit.MaxSize))
	if err != nil {
		return err
	}
	defer func() { _ = closeAudit() }()

	defer a.followConfig(ctx, file, auditLog, shellTarget("sinkguard", executor, flags))()

	in, out, restore := stdio.Open()
	defer restore()
	return stdio.Serve(ctx, a.newToolServer(file, executor, guard, "sinkguard", auditLog), in, out)
}
