package main

import (
	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

func newWrapCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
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
	}
	options := a.editsClients(cmd, a.loadConfig, wrap.Wrap)
	cmd.Flags().BoolVar(&options.NoWatch, "no-watch", false, "leave out --watch, which is added except on Windows")
	cmd.Flags().BoolVar(&options.Confine, "confine", false,
		"also run each server in the sandbox, as proxy --confine does")
	return cmd
}

func newUnwrapCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unwrap [flags] [FILE...]",
		Short: "Undo wrap",
		Long: `Unwrap gives each wrapped server its own command back, in the files that wrap
finds or in those named. It keeps a proxy entry with flags that wrap does not
write, such as --with-shell.`,
	}
	// Unwrap is the way out when a broken config keeps every server from starting. It needs only a place for backups.
	load := func() (*config.File, error) {
		file, err := a.loadConfig()
		if err == nil || a.configPath != "" {
			return file, err
		}
		a.warn(err.Error())
		dir, err := workspace.StateDir()
		return &config.File{StateDir: dir}, err
	}
	a.editsClients(cmd, load, wrap.Unwrap)
	return cmd
}

// editsClients gives cmd the flags and the body that wrap and unwrap share.
func (a *app) editsClients(cmd *cobra.Command, load func() (*config.File, error),
	edit func(wrap.Options) (complete bool, err error)) *wrap.Options {
	var options wrap.Options
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the diff, and write nothing")
	cmd.Flags().StringArrayVar(&options.Servers, "server", nil, "edit only the entries named `NAME`; repeatable")
	cmd.RunE = withConfig(load, func(_ *cobra.Command, file *config.File, files []string) error {
		options.Files, options.Config, options.Explicit = files, file, a.configPath != ""
		return verdict(edit(options))
	})
	return &options
}
