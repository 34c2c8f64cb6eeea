// Package reload applies edits of the config file to a running proxy or shell.
package reload

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
)

const (
	pollPeriod = 400 * time.Millisecond
	// settleTime is how long a file must stay the same. An editor that saves in place
	// empties it first, and an empty config is a valid one with no rules.
	settleTime = 200 * time.Millisecond
)

// A Target is an upstream server or the shell.
type Target struct {
	Server string // its name in the audit log
	Shell  bool
	// Apply puts a config into effect. After an error, the last one must still hold.
	Apply func(*config.File) error
}

// A Watcher watches one config file.
type Watcher struct {
	Path       string // need not exist yet
	Load       func() (*config.File, error)
	Started    *config.File // what the process started with
	Targets    []Target
	Audit, Log *zap.Logger
}

// Run applies each edit until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	if info, err := os.Stat(w.Path); err == nil && !info.Mode().IsRegular() {
		return // a pipe can be read only once
	}
	// The first round loads in any case, as the file may have changed since the start.
	seen, current, restart := "not yet read", w.Started, map[string]string{}
	for sleep(ctx, pollPeriod) {
		version := w.version()
		if version == seen || !sleep(ctx, settleTime) {
			continue
		}
		file, err := w.Load()
		if w.version() != version {
			continue
		}
		if seen = version; err == nil && reflect.DeepEqual(file, current) {
			continue
		}
		current = file
		for _, t := range w.Targets {
			w.apply(t, file, err, restart)
		}
	}
}

// version returns text that differs after any edit. Timestamps may be too coarse for that.
func (w *Watcher) version() string {
	data, err := os.ReadFile(w.Path)
	return fmt.Sprint(err, string(data))
}

// apply hands t a file, unless loading it failed with err. restart holds what each
// target was last said to need a restart for.
func (w *Watcher) apply(t Target, file *config.File, err error, restart map[string]string) {
	if err == nil {
		err = t.Apply(file)
	}
	if err != nil {
		message := fmt.Sprintf("the edited config is broken, so %s keeps the last good one: %v", t, err)
		w.Log.Warn(message)
		audit.Notify(w.Audit, t.Server, audit.ConfigError, message)
		return
	}
	w.Log.Info(fmt.Sprintf("%s now follows the edited config", t))
	keys := strings.Join(restartKeys(w.Started, file, t), ", ")
	if keys != "" && keys != restart[t.String()] {
		message := fmt.Sprintf("restart %s for the change of %s; the rest of the config applies now", t, keys)
		w.Log.Warn(message)
		audit.Notify(w.Audit, t.Server, audit.RestartNeeded, message)
	}
	restart[t.String()] = keys
}

func (t Target) String() string {
	if t.Shell {
		return "the shell"
	}
	return fmt.Sprintf("server %q", t.Server)
}

// fixedShellKeys are those that [shellexec.Executor.Reload] leaves as they were.
var fixedShellKeys = []string{"shell.root", "shell.sandbox", "shell.mirror_dir", "shell.mirror_size", "shell.journal"}

// restartKeys returns the keys that differ between two files, and that t reads only when it
// starts. proxy.tools is among them for the list that the client holds: calls follow it at once.
func restartKeys(old, now *config.File, t Target) []string {
	keys := slices.DeleteFunc(changedKeys("", *old, *now), func(key string) bool {
		return key != "state_dir" && key != "audit"
	})
	if !t.Shell {
		return append(keys, changedKeys("proxy.", old.ProxyFor(t.Server), now.ProxyFor(t.Server))...)
	}
	isLive := func(key string) bool { return !slices.Contains(fixedShellKeys, key) }
	return append(keys, slices.DeleteFunc(changedKeys("shell.", old.Shell, now.Shell), isLive)...)
}

func changedKeys[Section any](prefix string, old, now Section) (keys []string) {
	for field := range reflect.TypeFor[Section]().Fields() {
		value := func(s Section) any { return reflect.ValueOf(s).FieldByIndex(field.Index).Interface() }
		if key := field.Tag.Get("yaml"); key != "" && !reflect.DeepEqual(value(old), value(now)) {
			keys = append(keys, prefix+key)
		}
	}
	return keys
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
