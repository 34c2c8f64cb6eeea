package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/internal/clientconfig/protect"
	"github.com/sinkguard/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/execwatch"
	"github.com/sinkguard/sinkguard/internal/termtext"
	"github.com/sinkguard/sinkguard/internal/version"
	"github.com/sinkguard/sinkguard/shellexec"
)

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Show what protection this machine gives",
		Long: `Doctor loads the config, tries the sandbox, and says which tier commands would
run in, why it is not a better one, and what that tier does not stop. Then it
lists the servers in your MCP clients: which are wrapped, and in which mode.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := a.loadConfig()
			if err != nil {
				return err
			}
			report := doctorReport{cmd.OutOrStdout()}
			report.line("version", version.String())
			report.line("config", cmp.Or(file.Path, "none, so the defaults apply"))
			report.line("state_dir", file.StateDir)
			err = report.sandbox(file)
			report.watch()
			report.line("", "")
			protect.List(report.w)
			return err
		},
	}
}

type doctorReport struct{ w io.Writer }

func (r doctorReport) line(label, text string) {
	_, _ = fmt.Fprintln(r.w, strings.TrimRight(fmt.Sprintf("%-10s %s", label, termtext.Line(text)), " "))
}

func (r doctorReport) watch() {
	if err := execwatch.Available(); err != nil {
		r.line("watch", "not available: "+err.Error())
	} else {
		r.line("watch", "available: proxy --watch can stop an injection at a server's shell")
	}
}

func (r doctorReport) sandbox(file *config.File) error {
	sandbox, err := shellexec.Probe(file.Shell.Sandbox)
	if errors.Is(err, errors.ErrUnsupported) {
		r.line("sandbox", "none: "+err.Error())
		return nil
	}
	if bad, ok := errors.AsType[*shellexec.ConfigError](err); ok {
		return usageError{file.ShellError(bad)}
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
