// Package doctor prints the report of "sinkguard doctor": the sandbox, the watch and each wrapped server.
package doctor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/activity"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/version"
	"github.com/sinkguard/sinkguard/shellexec"
)

// Report writes the config in use, the sandbox tier, whether the watch works and
// where the user's servers stand. It returns the error of [shellexec.Probe], unless
// that says only that the platform has no sandbox.
func Report(w io.Writer, file *config.File) error {
	r := report{w}
	r.line("version", version.String())
	r.line("config", cmp.Or(file.Path, "none, so the defaults apply"))
	r.line("state_dir", file.StateDir)
	err := r.sandbox(file)
	r.watch(file.Proxy.WatchWith)
	r.line("activity", activity.Summary(file.StateDir))
	r.line("", "")
	wrap.List(w, file)
	return err
}

type report struct{ w io.Writer }

func (r report) line(label, str string) {
	_, _ = fmt.Fprintln(r.w, strings.TrimRight(fmt.Sprintf("%-10s %s", label, text.Line(str)), " "))
}

func (r report) watch(source string) {
	useHooks, err := hook.Chosen(source)
	switch {
	case err != nil:
		r.line("watch", "not available: "+err.Error())
	case !useHooks:
		r.line("watch", "available: proxy --watch can stop an injection at a server's shell")
	default:
		r.line("watch", "available for Node and Python servers, through hooks in their runtimes; others are unwatched")
		if err := intercept.Available(); err != nil {
			r.line("because", "the kernel cannot help: "+err.Error())
		}
	}
}

func (r report) sandbox(file *config.File) error {
	sandbox, err := shellexec.Probe(file.ShellConfig())
	if errors.Is(err, errors.ErrUnsupported) {
		r.line("sandbox", "none: "+err.Error())
		return nil
	}
	if errors.As(err, new(*shellexec.ConfigError)) {
		return err
	}
	r.line("sandbox", sandbox.Tier)
	r.line("", sandbox.Summary)
	if sandbox.Why != "" {
		r.line("because", sandbox.Why)
	}
	for _, gap := range sandbox.Gaps {
		r.line("gap", gap)
	}
	return err
}
