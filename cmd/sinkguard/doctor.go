package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/activity"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/wrap"
	"github.com/sinkguard/sinkguard/internal/proc/hook"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/text"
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
		RunE: withConfig(a.loadConfig, func(_ *cobra.Command, file *config.File, _ []string) error {
			report("version", version.String())
			report("config", cmp.Or(file.Path, "none, so the defaults apply"))
			report("state_dir", file.StateDir)
			err := reportSandbox(file)
			reportWatch(file.Proxy.WatchWith)
			report("activity", activity.Summary(file.StateDir))
			fmt.Println()
			wrap.List(file)
			if err == nil && file.Err() != nil {
				return usageError{file.Err()}
			}
			return err
		}),
	}
}

func report(label, value string) {
	fmt.Println(strings.TrimRight(fmt.Sprintf("%-10s %s", label, text.Line(value)), " "))
}

func reportSandbox(file *config.File) error {
	sandbox, err := shellexec.Probe(file.ShellConfig())
	if errors.Is(err, errors.ErrUnsupported) {
		report("sandbox", "none: "+err.Error())
		return nil
	}
	if bad, ok := errors.AsType[*shellexec.ConfigError](err); ok {
		return usageError{file.ShellError(bad)}
	}
	report("sandbox", sandbox.Tier)
	report("", sandbox.Summary)
	if sandbox.Why != "" {
		report("because", sandbox.Why)
	}
	for _, gap := range sandbox.Gaps {
		report("gap", gap)
	}
	return err
}

func reportWatch(source string) {
	switch useHooks, err := hook.Chosen(source); {
	case err != nil:
		report("watch", "not available: "+err.Error())
	case !useHooks:
		report("watch", "available: proxy --watch can stop an injection at a server's shell")
	default:
		report("watch", "available for Node and Python servers, through hooks in their runtimes; others are unwatched")
		if err := intercept.Available(); err != nil {
			report("because", "the kernel cannot help: "+err.Error())
		}
	}
}
