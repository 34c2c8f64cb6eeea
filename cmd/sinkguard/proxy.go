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
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/lint"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/reload"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap/serverlist"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/upstream"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/sink"
)

// A proxyRun is the flags of the proxy command, and what it builds from them.
type proxyRun struct {
	*app
	name, serverFile          string
	withShell, watch, confine bool
	shell                     shellFlags

	file        *config.File
	servers     []proxy.Server
	targets     []reload.Target
	watchBlocks bool // for some server
}

func newProxyCommand(a *app) *cobra.Command {
	p := &proxyRun{app: a}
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
			case merging && len(args) > 0:
				return errors.New("give either --servers or a command to start, not both")
			case !merging && (len(args) == 0 || args[0] == ""):
				return errors.New("name the server to start, as in: sinkguard proxy -- npx some-server")
			case cmd.Flags().Changed("root") && !p.withShell:
				return errors.New("--root is the shell's workspace, so it needs --with-shell")
			}
			return checkNotEmpty(cmd, "servers", "a file")
		},
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd.Context(), args) },
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false) // flags after COMMAND are its own, even without "--"
	flags.StringVar(&p.name, "name", "",
		"apply the config's section for `SERVER`, and use that name in the audit log (default: the program's name)")
	flags.StringVar(&p.serverFile, "servers", "", "serve all the stdio servers in `FILE` as one, in place of COMMAND")
	flags.BoolVar(&p.withShell, "with-shell", false, "add execute_command, write_file and job to the server's tools")
	flags.BoolVar(&p.watch, "watch", false, "stop an injection at the shell that the server starts (not on Windows)")
	flags.BoolVar(&p.confine, "confine", false,
		"run the server in the sandbox, with only the paths on its command line and those of proxy.confine")
	p.shell.addRoot(cmd)
	a.addPresetFlag(cmd)
	return cmd
}

func (p *proxyRun) run(ctx context.Context, argv []string) (err error) {
	// Some clients never read stderr, and a full pipe must not stop the relay.
	diagnostics := jsonrpc.NewWriter(os.Stderr)
	defer diagnostics.Close(100 * time.Millisecond)
	p.log = newLogger(diagnostics)

	if p.file, err = p.loadConfig(); err != nil {
		return err
	}
	if p.confine {
		if err := sandbox.CachedProbe(p.file.StateDir).CanConfine(); err != nil {
			return fmt.Errorf("--confine: %w. Leave the flag out to run it with all your rights", err)
		}
	}
	auditLog, closeAudit, err := audit.Open(p.file.StateDir, int64(p.file.Audit.MaxSize))
	if err != nil {
		return err
	}
	defer func() { _ = closeAudit() }()

	cfg := proxy.Config{Audit: auditLog, Log: p.log, StateDir: p.file.StateDir, ConfigFile: p.configPath}
	if p.serverFile != "" {
		err = p.addListed(&cfg)
	} else {
		err = p.addCommand(&cfg, argv)
	}
	if err != nil {
		return err
	}
	if p.withShell {
		var executor *shellexec.Executor
		if executor, err = p.newExecutor(p.file, p.shell); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, executor.Close()) }()
		cfg.Tools, _ = p.newToolServer(p.file, executor, cfg.Guard, cfg.Name, cfg.Audit)
		p.targets = append(p.targets, shellTarget(cfg.Name, executor, p.shell))
	} else if slices.ContainsFunc(p.servers, func(s proxy.Server) bool { return len(s.Replaces) > 0 }) {
		p.warn("calls to the tools in proxy.shell_replaces will be refused; add --with-shell to have them answered")
	}
	p.announceWarnMode()
	defer p.followConfig(ctx, p.file, auditLog, p.targets...)()
	if p.serverFile != "" {
		return proxy.Merge(ctx, cfg, p.servers...)
	}
	return proxy.Run(ctx, cfg)
}

// addCommand completes cfg for the one upstream that argv starts.
func (p *proxyRun) addCommand(cfg *proxy.Config, argv []string) error {
	if p.name == "" {
		cfg.Audit = audit.Unnamed(cfg.Audit)
	}
	p.warnAll(lint.MissingSection(p.file, p.name))
	name := cmp.Or(p.name, filepath.Base(argv[0]))
	command := func() *exec.Cmd { return upstream.Command(argv) }
	if err := p.add(name, "", command, lint.New(p.file, name).Check); err != nil {
		return err
	}
	s := p.servers[0]
	cfg.Name, cfg.Command, cfg.Guard, cfg.Filter, cfg.Replaces = s.Name, s.Command(), s.Guard, s.Filter, s.Replaces
	cfg.Watch, cfg.WatchWith, cfg.Confine = s.Watch, s.WatchWith, s.Confine
	cfg.Reload, cfg.OnTools = s.Reload, s.OnTools
	return nil
}

// addListed adds the servers of --servers, and completes cfg for the tools that the proxy adds to theirs.
func (p *proxyRun) addListed(cfg *proxy.Config) error {
	entries, err := serverlist.Read(p.serverFile, p.warn)
	if err != nil {
		return usageError{err}
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	if err := rules.CheckServerNames(names); err != nil {
		return usagef("%s: %w", p.serverFile, err)
	}
	p.warnAll(lint.MisspelledSections(p.file, names))

	// Loading has warned of each broken section.
	entries = slices.DeleteFunc(entries, func(e serverlist.Entry) bool { return p.file.Servers[e.Name].Err() != nil })
	if len(entries) == 0 {
		return usageError{p.file.Err()}
	}
	checker := lint.NewMerged(p.file, len(entries))
	for _, e := range entries {
		if err := p.add(e.Name, rules.ToolPrefix(e.Name), e.Cmd, checker.For(e.Name)); err != nil {
			return err
		}
	}
	cfg.Name = cmp.Or(p.name, "sinkguard")
	// Of a call to our own tools, a guard checks only that it can be read.
	cfg.Guard, err = sink.New(sink.Config{Mode: sink.Deny})
	if p.withShell {
		cfg.Filter = p.file.ProxyFor(p.name).Tools
		cfg.Reload = p.follow(cfg.Name, func(*config.File) (*sink.Guard, error) { return cfg.Guard, nil })
	}
	return err
}

// add adds an upstream. prefix goes before the names of its tools, and check compares the rules with those tools.
func (p *proxyRun) add(name, prefix string, command func() *exec.Cmd, check func([][]byte) []string) error {
	place, settings := upstream.Elsewhere(command().Args), p.file.ProxyFor(name)
	adapt := func(file config.File) *config.File {
		file.Guard.ToolPrefix = prefix
		if len(file.Guard.Shells) == 0 && place != "" {
			file.Guard.Shells = []sink.Shell{sink.POSIXShell} // this platform's is not the server's
		}
		return &file
	}
	guard, err := p.newGuard(adapt(*p.file), name)
	if err != nil {
		return err
	}
	s := proxy.Server{
		Name: name, Command: command, Guard: guard, Replaces: settings.ShellReplaces, Filter: settings.Tools,
		Reload:  p.follow(name, func(file *config.File) (*sink.Guard, error) { return adapt(*file).NewGuard(name) }),
		OnTools: func(definitions [][]byte) { p.warnAll(check(definitions)) },
	}
	if p.confine {
		settings.Confine.Landlock = p.file.Shell.Sandbox == "landlock"
		s.Confine = &settings.Confine
	}
	if p.watch {
		s.Watch, s.WatchWith = p.file.WatchMode(name), settings.WatchWith
		switch _, err := hook.Chosen(s.WatchWith); {
		case err != nil:
			return fmt.Errorf("--watch: %w. Leave the flag out, and guard the server with argument rules", err)
		case place != "":
			p.warn(fmt.Sprintf("--watch cannot see into %q, which runs %s; only its rules guard it", name, place))
		case s.Watch == sink.Warn:
			p.warn(fmt.Sprintf(`--watch only logs for %q, and stops nothing, because %s sets "mode: warn"`,
				name, p.file.Path))
		default:
			p.watchBlocks = true
		}
	}
	p.servers = append(p.servers, s)
	return nil
}

// follow returns a Reload that gives the named server the rules of each edited config.
func (p *proxyRun) follow(name string, newGuard func(*config.File) (*sink.Guard, error)) func() *proxy.Rules {
	var current atomic.Pointer[proxy.Rules]
	p.targets = append(p.targets, reload.Target{Server: name, Apply: func(file *config.File) error {
		guard, err := newGuard(file)
		if err == nil {
			current.Store(&proxy.Rules{Guard: guard, Watch: file.WatchMode(name), Filter: file.ProxyFor(name).Tools})
		}
		return err
	}})
	return current.Load
}

// announceWarnMode tells the user of findings that will not be refused, and what to do about it.
func (p *proxyRun) announceWarnMode() {
	if !slices.ContainsFunc(p.servers, func(s proxy.Server) bool { return s.Guard.Warns() }) {
		return
	}
	scope, outcome := "warn mode", "findings are logged, and the calls still run"
	if slices.ContainsFunc(p.servers, func(s proxy.Server) bool { return s.Guard.Mode() == sink.Deny }) {
		scope = "some rules are in warn mode"
	}
	if p.watchBlocks {
		outcome = "findings in arguments are logged, and the calls still run unless --watch sees an injection"
	}
	p.warn(fmt.Sprintf(`%s: %s. Next, run "sinkguard suggest" for a config that refuses them. Or review %s, `+
		`then set "mode: deny" under guard in %s. To exempt free text there, set "screen_all_str_args: true" and `+
		`list those arguments in free_text_args`, scope, outcome,
		filepath.Join(p.file.StateDir, audit.FileName), cmp.Or(p.file.Path, "a file given to --config")))
}
