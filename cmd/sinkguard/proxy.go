package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/reload"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/sink"
)

type proxyFlags struct {
	name      string
	servers   string
	withShell bool
	watch     bool
	confine   bool
	shell     shellFlags
}

func newProxyCommand(a *app) *cobra.Command {
	var flags proxyFlags
	cmd := &cobra.Command{
		Use:   "proxy [flags] {-- COMMAND [ARG...] | --servers FILE}",
		Short: "Guard a stdio MCP server",
		Long: `Proxy starts COMMAND as a stdio MCP server and screens each tool call on its way
there. Whatever it does not refuse passes unchanged. With --servers it starts every
server in a client's mcpServers file and serves them as one, each behind the guard.

With no rules in the config it runs in warn mode: it logs findings, and forwards
the call all the same. With --watch it also sees each program that the server
starts, and stops one in which an argument has become shell syntax, an option that
writes or runs, or a package's source. That needs no rules, and only "mode: warn"
in the config makes it just log. Without Linux's seccomp, as on macOS, it sees only
what Node and Python start.`,
		Example: `  sinkguard proxy -- npx some-server
  sinkguard proxy --watch -- npx some-server
  sinkguard proxy --config team.yaml --name github -- github-mcp-server stdio
  sinkguard proxy --with-shell --root ~/project -- npx some-server
  sinkguard proxy --servers servers.json`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch merging := cmd.Flags().Changed("servers"); {
			case merging && flags.servers == "":
				return errors.New("--servers is empty; name a file")
			case merging && len(args) > 0:
				return errors.New("give either --servers or a command to start, not both")
			case !merging && (len(args) == 0 || args[0] == ""):
				return errors.New("name the server to start, as in: sinkguard proxy -- npx some-server")
			}
			if cmd.Flags().Changed("root") && !flags.withShell {
				return errors.New("--root is the shell's workspace, so it needs --with-shell")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runProxy(cmd.Context(), flags, args)
		},
	}
	cmd.Flags().SetInterspersed(false) // flags after COMMAND are its own, even without "--"
	cmd.Flags().StringVar(&flags.name, "name", "",
		"apply the config's section for `SERVER`, and use that name in the audit log (default: the program's name)")
	cmd.Flags().StringVar(&flags.servers, "servers", "",
		"serve all the stdio servers in `FILE` as one, in place of COMMAND")
	cmd.Flags().BoolVar(&flags.withShell, "with-shell", false,
		"add execute_command, write_file and job to the server's tools")
	cmd.Flags().BoolVar(&flags.watch, "watch", false, "stop an injection at the shell that the server starts (not on Windows)")
	cmd.Flags().BoolVar(&flags.confine, "confine", false,
		"run the server in the sandbox, with only the paths on its command line and those of proxy.confine")
	flags.shell.addRoot(cmd)
	a.addPresetFlag(cmd)
	return cmd
}

func (a *app) runProxy(ctx context.Context, flags proxyFlags, argv []string) (err error) {
	// Some clients never read stderr, and a full pipe must not stop the relay.
	diagnostics := jsonrpc.NewWriter(os.Stderr)
	defer diagnostics.Close(100 * time.Millisecond)
	a.log = newLogger(diagnostics)

	file, err := a.loadConfig()
	if err != nil {
		return err
	}
	if flags.confine {
		if err := sandbox.CachedProbe(file.StateDir).CanConfine(); err != nil {
			return fmt.Errorf("--confine: %w. Leave the flag out to run it with all your rights", err)
		}
	}
	auditLog, closeAudit, err := audit.Open(file.StateDir, int64(file.Audit.MaxSize))
	if err != nil {
		return err
	}
	defer func() { _ = closeAudit() }()

	cfg := proxy.Config{Audit: auditLog, Log: a.log, StateDir: file.StateDir, ConfigFile: a.configPath}
	var servers []proxy.Server
	if flags.servers != "" {
		servers, err = a.mergedServers(&cfg, file, flags)
	} else {
		err = a.singleServer(&cfg, file, flags.name, argv)
	}
	if err != nil {
		return err
	}

	if flags.confine && servers == nil {
		cfg.Confine = file.Confinement(cfg.Name)
	} else if flags.confine {
		for i, s := range servers {
			servers[i].Confine = file.Confinement(s.Name)
		}
	}
	var enforcing bool
	if flags.watch {
		if enforcing, err = a.setWatch(&cfg, servers, file); err != nil {
			return fmt.Errorf("--watch: %w. Leave the flag out, and guard the server with argument rules", err)
		}
	}

	guards, replaces := []*sink.Guard{cfg.Guard}, len(cfg.Replaces) > 0
	if servers != nil {
		guards = nil
	}
	for _, s := range servers {
		guards, replaces = append(guards, s.Guard), replaces || len(s.Replaces) > 0
	}
	var targets []reload.Target
	if flags.withShell {
		var executor *shellexec.Executor
		if executor, err = a.newExecutor(file, flags.shell); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, executor.Close()) }()
		cfg.Tools = a.newToolServer(file, executor, cfg.Guard, cfg.Name, cfg.Audit)
		targets = append(targets, shellTarget(cfg.Name, executor, flags.shell))
	} else if replaces {
		a.log.Warn("calls to the tools in proxy.shell_replaces will be refused; add --with-shell to have them answered")
	}
	if i := slices.IndexFunc(guards, (*sink.Guard).Warns); i >= 0 {
		partly := slices.ContainsFunc(guards, func(g *sink.Guard) bool { return g.Mode() == sink.Deny })
		a.announceWarnMode(partly, enforcing, file.Path, filepath.Join(file.StateDir, audit.FileName))
	}
	defer a.followConfig(ctx, file, auditLog, append(targets, serverTargets(&cfg, servers)...)...)()
	if servers != nil {
		return proxy.Merge(ctx, cfg, servers...)
	}
	return proxy.Run(ctx, cfg)
}

// singleServer completes cfg for the upstream that argv starts. section is --name.
func (a *app) singleServer(cfg *proxy.Config, file *config.File, section string, argv []string) (err error) {
	cfg.Name = cmp.Or(section, filepath.Base(argv[0]))
	if section == "" {
		cfg.Audit = audit.Unnamed(cfg.Audit)
	}
	// Without --name the audit log has the program's name, which then selects a section too.
	if _, ok := file.Servers[cfg.Name]; ok {
		section = cfg.Name
	}
	settings, rules := file.ProxyFor(section), lint.New(file, section)
	cfg.Command, cfg.Replaces, cfg.Filter = upstream.Command(argv), settings.ShellReplaces, proxy.Filter(settings.Tools)
	cfg.OnTools = func(definitions [][]byte) { a.warn(rules.Check(definitions)...) }
	cfg.Guard, err = a.newGuard(file, section, argv...)
	return err
}

// setWatch turns the watch on for each upstream, says where it only logs, and
// reports whether it enforces for any.
func (a *app) setWatch(cfg *proxy.Config, servers []proxy.Server, file *config.File) (enforcing bool, err error) {
	modeOf := func(server string, cmd *exec.Cmd) (sink.Mode, string) {
		mode, source := file.WatchMode(server), file.ProxyFor(server).WatchWith
		_, unavailable := hook.Chosen(source)
		switch place := upstream.Elsewhere(cmd.Args); {
		case unavailable != nil:
			err = unavailable
		case place != "":
			a.log.Warn(fmt.Sprintf("--watch cannot see into %q, which runs %s; only its rules guard it", server, place))
		case mode == sink.Warn:
			a.log.Warn(fmt.Sprintf(`--watch only logs for %q, and stops nothing, because %s sets "mode: warn"`, server,
				file.Path))
		default:
			enforcing = true
		}
		return mode, source
	}
	if servers == nil {
		cfg.Watch, cfg.WatchWith = modeOf(cfg.Name, cfg.Command)
	}
	for i, s := range servers {
		servers[i].Watch, servers[i].WatchWith = modeOf(s.Name, s.Command())
	}
	return enforcing, err
}

// announceWarnMode tells the user of findings that will not be refused, and what
// to do about it.
func (a *app) announceWarnMode(partly, watchEnforces bool, configPath, auditPath string) {
	scope := "warn mode"
	if partly {
		scope = "some rules are in warn mode"
	}
	outcome := "findings are logged, and the calls still run"
	if watchEnforces {
		outcome = "findings in arguments are logged, and the calls still run unless --watch sees an injection"
	}
	a.log.Warn(scope + ": " + outcome + ". Next, run \"sinkguard suggest\" for a config that refuses them." +
		` Or review ` + auditPath + `, then set "mode: deny" under guard in ` +
		cmp.Or(configPath, "a file given to --config") +
		`. To exempt free text there, set "screen_all_str_args: true" and list those arguments in free_text_args`)
}
