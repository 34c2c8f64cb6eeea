package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/server"
	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/version"
	"github.com/sinkguard/sinkguard/middleware"
	"github.com/sinkguard/sinkguard/middleware/shelltool"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/sink"
)

// shellFlags override keys of the config's shell section.
type shellFlags struct {
	root, profile string
}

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
		return usageError{fmt.Errorf("--%s: %w", bad.Key, bad.Err)}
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
		a.log.Warn(fmt.Sprintf("the sandbox tier is %s: %s; see sinkguard doctor", sandbox.Tier,
			strings.Join(sandbox.Gaps, "; ")))
	}
	return executor, nil
}

// maxQuestions leaves half of serve's workers to calls that wait for nobody.
const maxQuestions = 50

// newToolServer returns the server of our own tools, for serve and the proxy alike.
func (a *app) newToolServer(file *config.File, executor *shellexec.Executor, guard *sink.Guard, name string,
	auditLog *zap.Logger) *server.MCPServer {
	s := server.NewMCPServer("sinkguard", version.String(), server.WithToolCapabilities(false), server.WithRecovery(),
		middleware.Protect(guard, middleware.WithServerName(name), middleware.WithAudit(auditLog),
			middleware.WithLogger(a.log),
			middleware.WithStateDir(file.StateDir), middleware.WithConfigFile(a.configPath), middleware.WithMaxQuestions(maxQuestions)))
	shelltool.Register(s, executor)
	return s
}
