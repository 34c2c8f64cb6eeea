package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

func newWrapCommand(a *app) *cobra.Command {
	var noWatch, confine bool
	wrap := func(opts wrap.Options) error {
		opts.NoWatch, opts.Confine = noWatch, confine
		return wrap.Wrap(opts)
	}
	cmd := a.editsClients(wrap, a.loadConfig, &cobra.Command{
		Use:   "wrap [flags] [FILE...]",
		Short: "Put the proxy in front of every server in your MCP clients",
		Long: `Wrap edits MCP client configs so that each stdio server starts behind
"sinkguard proxy", and says for each whether it now blocks or only logs. Except on
Windows, it adds --watch, which blocks injections with no config.

With no FILE it finds the configs of Claude Desktop, Claude Code, Cursor, VS Code,
Copilot, Gemini CLI, Zed, Codex, opencode, Cline, Goose, Roo, Windsurf, Kiro and
Junie: yours, this project's, and those of the projects in ~/.claude.json. Only
command and args change, and a backup goes under state_dir.`,
		Example: `  sinkguard wrap --dry-run
  sinkguard wrap --confine --server desktop-commander
  sinkguard wrap --config team.yaml .mcp.json`,
	})
	cmd.Flags().BoolVar(&noWatch, "no-watch", false, "leave out --watch, which is added except on Windows")
	cmd.Flags().BoolVar(&confine, "confine", false, "also run each server in the sandbox, as proxy --confine does")
	return cmd
}

func newUnwrapCommand(a *app) *cobra.Command {
	// Unwrap is the way out when a broken config keeps every server from
	// starting, and it needs only a place for backups.
	load := func() (*config.File, error) {
		file, err := a.loadConfig()
		if err == nil || a.configPath != "" {
			return file, err
		}
		a.log.Warn(err.Error())
		dir, err := workspace.StateDir()
		return &config.File{StateDir: dir}, err
	}
	return a.editsClients(wrap.Unwrap, load, &cobra.Command{
		Use:   "unwrap [flags] [FILE...]",
		Short: "Undo wrap",
		Long: `Unwrap gives each wrapped server its own command back, in the files that wrap
finds or in those named. It keeps a proxy entry with flags that wrap does not
write, such as --with-shell.`,
	})
}

// editsClients gives cmd the flags and the body that wrap and unwrap share.
func (a *app) editsClients(edit func(wrap.Options) error, load func() (*config.File, error),
	cmd *cobra.Command) *cobra.Command {
	dryRun := cmd.Flags().Bool("dry-run", false, "show the diff, and write nothing")
	servers := cmd.Flags().StringArray("server", nil, "edit only the entries named `NAME`; repeatable")
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		file, err := load()
		if err != nil {
			return err
		}
		err = edit(wrap.Options{
			Files: files, Servers: *servers, Config: file, Explicit: a.configPath != "", DryRun: *dryRun,
			Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr(),
		})
		if errors.Is(err, wrap.ErrIncomplete) {
			return errReported
		}
		return err
	}
	return cmd
}
