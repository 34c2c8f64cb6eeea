package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/server"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/reload"
	"github.com/sinkguard/sinkguard/internal/gate"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/stdio"
	"github.com/sinkguard/sinkguard/internal/proc"
	"github.com/sinkguard/sinkguard/internal/version"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/middleware/shelltool"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/sink"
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
		RunE: withConfig(a.loadConfig, func(cmd *cobra.Command, file *config.File, _ []string) error {
			return a.serve(cmd.Context(), file, flags)
		}),
	}
	flags.addRoot(cmd)
	flags.addProfile(cmd)
	return cmd
}

func (a *app) serve(ctx context.Context, file *config.File, flags shellFlags) (err error) {
	proc.RelaxTimers()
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
	tools, guarded := a.newToolServer(file, executor, guard, "sinkguard", auditLog)
	return stdio.Serve(ctx, tools, gate.Exempt(guarded), in, out)
}

// shellFlags override keys of the config's shell section.
type shellFlags struct{ root, profile string }

func (f *shellFlags) addRoot(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.root, "root", "",
		"use `DIR` as the workspace (default: shell.root, or the working directory)")
}

func (f *shellFlags) addProfile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.profile, "profile", "",
		"start from the rules of profile `NAME`: workspace, readonly, pipeline or none")
}

func (f shellFlags) config(file *config.File) shellexec.Config {
	c := file.ShellConfig()
	c.Root, c.Profile = cmp.Or(f.root, c.Root), cmp.Or(f.profile, c.Profile)
	return c
}

// locateError adds to an executor's error the flag or the config line that caused it.
func (f shellFlags) locateError(file *config.File, err error) error {
	bad, ok := errors.AsType[*shellexec.ConfigError](err)
	switch {
	case !ok:
		return err
	case bad.Key == "root" && (f.root != "" || file.Shell.Root == ""), bad.Key == "profile" && f.profile != "":
		return usagef("--%s: %w", bad.Key, bad.Err)
	}
	return usageError{file.ShellError(bad)}
}

// newExecutor builds the executor, and says what its sandbox lacks here.
func (a *app) newExecutor(file *config.File, flags shellFlags) (*shellexec.Executor, error) {
	executor, err := shellexec.New(flags.config(file))
	if err != nil {
		return nil, flags.locateError(file, err)
	}
	if sandbox := executor.Sandbox(); len(sandbox.Gaps) > 0 {
		a.warn(fmt.Sprintf("the sandbox tier is %s: %s; see sinkguard doctor", sandbox.Tier,
			strings.Join(sandbox.Gaps, "; ")))
	}
	return executor, nil
}

// maxQuestions bounds the calls that wait for the person at one time.
const maxQuestions = 50

// newToolServer returns the server of our own tools, for serve and the proxy alike, and its middleware.
func (a *app) newToolServer(file *config.File, executor *shellexec.Executor, guard *sink.Guard, name string,
	auditLog *zap.Logger) (*server.MCPServer, server.ToolHandlerMiddleware) {
	guarded := middleware.New(guard, middleware.WithServerName(name), middleware.WithAudit(auditLog),
		middleware.WithLogger(a.log), middleware.WithStateDir(file.StateDir),
		middleware.WithConfigFile(a.configPath), middleware.WithMaxQuestions(maxQuestions))
	s := server.NewMCPServer("sinkguard", version.String(), server.WithToolCapabilities(false), server.WithRecovery(),
		server.WithToolHandlerMiddleware(guarded))
	shelltool.Register(s, executor)
	return s, guarded
}

// newGuard builds the guard for the named server, and warns if no command line can pass it.
func (a *app) newGuard(file *config.File, server string) (*sink.Guard, error) {
	guard, err := file.NewGuard(server)
	if err != nil {
		return nil, usageError{err}
	}
	if names := guard.DeniesAllCommands(); len(names) > 0 {
		a.warn(fmt.Sprintf(`every command line in %q will be refused, since no rule allows any. Beside command_args, `+
			`set "commands: {profile: open}" to pass all but privilege and system administration, `+
			`or list programs in commands.allow`, names))
	}
	return guard, nil
}

func shellTarget(name string, executor *shellexec.Executor, flags shellFlags) reload.Target {
	return reload.Target{Server: name, Shell: true, Apply: func(file *config.File) error {
		return flags.locateError(file, executor.Reload(flags.config(file)))
	}}
}

// followConfig applies edits of the config to the targets in the background. stop ends
// that, and waits for an edit that is being applied.
func (a *app) followConfig(ctx context.Context, file *config.File, auditLog *zap.Logger,
	targets ...reload.Target) (stop func()) {
	w := &reload.Watcher{
		Path: file.Path, Started: file, Targets: targets, Audit: auditLog, Log: a.log,
		Load: func() (*config.File, error) { return config.Load(a.configPath, a.presets...) },
	}
	if dir, ok := workspace.ConfigDir(); ok && w.Path == "" {
		w.Path = filepath.Join(dir, workspace.ConfigName)
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { w.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
