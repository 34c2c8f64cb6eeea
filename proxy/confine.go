package proxy

import (
	"cmp"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/proxy/internal/confine"
)

// Confinement runs an upstream in the sandbox. It can read its own program, runtime and
// packages and the paths on its command line, and write to the data directories among
// those. The fields grant more, and mean what the keys of proxy.confine do.
type Confinement struct {
	Read  []string `yaml:"read"`
	Write []string `yaml:"write"`
	Hosts []string `yaml:"hosts"`
	Ports []int    `yaml:"ports"`
	// Landlock chooses the landlock tier where the namespaces tier would work too.
	Landlock bool `yaml:"-"`
}

// startConfined has start run cfg.Command under cfg.Confine. onExec and hooks may be nil.
func startConfined(cfg Config, onExec func(*intercept.Exec) bool, hooks *hook.Server,
	start func() error) (stop func(), err error) {
	if cfg.StateDir, err = cfg.stateDir(); err != nil {
		return nil, err
	}
	var sockets []string
	if hooks != nil {
		sockets = []string{hooks.Dir}
	}
	c := cfg.Confine
	return confine.Start(confine.Config{
		Name: cfg.Name, Read: c.Read, Write: c.Write, Hosts: c.Hosts, Ports: c.Ports, Landlock: c.Landlock,
		StateDir: cfg.StateDir, ConfigFile: cfg.ConfigFile, OnExec: onExec, Sockets: sockets,
		Audit: cmp.Or(cfg.Audit, zap.NewNop()), Log: cmp.Or(cfg.Log, zap.NewNop()),
	}, cfg.Command, start)
}
