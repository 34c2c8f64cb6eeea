package main

import (
	"context"
	"path/filepath"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/reload"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/proxy"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/sink"
)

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
	done := make(chan struct{})
	go func() {
		defer close(done)
		w.Run(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

// serverTargets makes the upstreams follow the config: those in servers, or else that of cfg.
func serverTargets(cfg *proxy.Config, servers []proxy.Server) (targets []reload.Target) {
	follow := func(name string, newGuard func(*config.File) (*sink.Guard, error)) func() *proxy.Rules {
		var current atomic.Pointer[proxy.Rules]
		targets = append(targets, reload.Target{Server: name, Apply: func(file *config.File) error {
			guard, err := newGuard(file)
			if err == nil {
				filter := proxy.Filter(file.ProxyFor(name).Tools)
				current.Store(&proxy.Rules{Guard: guard, Watch: file.WatchMode(name), Filter: filter})
			}
			return err
		}})
		return current.Load
	}
	for i, s := range servers {
		argv := s.Command().Args
		servers[i].Reload = follow(s.Name, func(file *config.File) (*sink.Guard, error) {
			return serverGuard(file, s.Name, rules.ToolPrefix(s.Name), argv)
		})
	}
	if servers == nil {
		argv := cfg.Command.Args
		cfg.Reload = follow(cfg.Name, func(file *config.File) (*sink.Guard, error) {
			return serverGuard(file, cfg.Name, "", argv)
		})
	} else if cfg.Tools != nil { // only their filter can change
		cfg.Reload = follow(cfg.Name, func(*config.File) (*sink.Guard, error) { return cfg.Guard, nil })
	}
	return targets
}

func shellTarget(name string, executor *shellexec.Executor, flags shellFlags) reload.Target {
	return reload.Target{Server: name, Shell: true, Apply: func(file *config.File) error {
		return flags.locateError(file, executor.Reload(flags.config(file)))
	}}
}
