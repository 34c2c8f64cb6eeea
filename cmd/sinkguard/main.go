// Sinkguard stands between a model and the shell. It screens the arguments of
// MCP tool calls and runs shell commands under a policy.
//
// Run "sinkguard help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	_ "github.com/sinkguard/sinkguard/cmd/sinkguard/internal/warmup" // for its init
	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/version"
)

// errReported ends a command with status 1 and no message, since it has already said what failed.
var errReported = errors.New("already reported")

// A usageError ends a command with status 2, for wrong usage or config. Any other error gives 1.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app holds what the commands share.
type app struct {
	log        *zap.Logger // diagnostics, on stderr
	presets    []string    // --preset
	configPath string      // --config
	started    bool        // the command line was accepted
}

func main() {
	// The first signal cancels the command's context, and a second one kills.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)

	a := &app{log: newLogger(os.Stderr)}
	cmd, err := newRootCommand(a).ExecuteContextC(ctx)
	if err == nil {
		return
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "sinkguard:", text.Block(err.Error()))
	}
	if !a.started {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	if !a.started || errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

func newRootCommand(a *app) *cobra.Command {
	// Set no template: text/template would stop the linker from dropping unused methods.
	root := &cobra.Command{
		Use:   "sinkguard",
		Short: "Stand between a model and the shell",
		Long: `sinkguard stands between a model and the shell. It screens the arguments that
reach an MCP server, and offers a shell tool that runs commands under a policy.

Exit status: 0 done or allowed, 1 refused or failed, 2 wrong usage or config.`,
		Example: `  sinkguard proxy -- npx some-server    guard a stdio MCP server
  sinkguard serve --root ~/project      offer execute_command in a project
  sinkguard check < calls.jsonl         try a config on tool calls`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.started = true
			return checkNotEmpty(cmd, "config", "a file")
		},
	}
	root.PersistentFlags().StringVar(&a.configPath, "config", "",
		"read the config from `FILE` (default $XDG_CONFIG_HOME/sinkguard/config.yaml)")
	root.AddCommand(newProxyCommand(a), newServeCommand(a), newCheckCommand(a), newExplainCommand(a),
		newLogCommand(a), newUndoCommand(a), newActivityCommand(a), newApproveCommand(a), newSuggestCommand(a),
		newWrapCommand(a), newUnwrapCommand(a), newDoctorCommand(a))
	root.AddCommand(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return printf("sinkguard %s (%s, %s/%s)\n", root.Version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	})
	return root
}

// checkNotEmpty keeps an unset variable, as in --config "$F", from selecting the flag's default.
func checkNotEmpty(cmd *cobra.Command, flag, what string) error {
	if f := cmd.Flag(flag); f.Changed && f.Value.String() == "" {
		return usagef("--%s is empty; name %s, or leave the flag out", flag, what)
	}
	return nil
}

// addPresetFlag gives a command --preset, which loadConfig then applies.
func (a *app) addPresetFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.presets, "preset", nil, "apply the built-in rules for the server `NAME`, "+
		"in deny mode; repeatable ("+strings.Join(preset.Names(), ", ")+")")
}

// loadConfig reads the file that --config names, or else the default one.
func (a *app) loadConfig() (*config.File, error) {
	file, err := config.Load(a.configPath, a.presets...)
	if err != nil {
		return nil, usageError{err}
	}
	a.warnAll(file.Warnings)
	return file, nil
}

// withConfig returns a RunE that hands run the config that load gives.
func withConfig(load func() (*config.File, error),
	run func(*cobra.Command, *config.File, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		file, err := load()
		if err != nil {
			return err
		}
		return run(cmd, file, args)
	}
}

func printf(format string, args ...any) error {
	_, err := fmt.Printf(format, args...)
	return err
}

func (a *app) warn(warning string) { a.log.Warn(warning) }

func (a *app) warnAll(warnings []string) {
	for _, warning := range warnings {
		a.warn(warning)
	}
}

// newLogger returns the logger for diagnostics. Each entry is one line that is safe for a terminal, and names
// sinkguard, since an upstream server's log is mixed into the same stream.
func newLogger(w io.Writer) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		LevelKey: "level", MessageKey: "message", ConsoleSeparator: " ",
		EncodeDuration: zapcore.StringDurationEncoder, EncodeTime: zapcore.RFC3339TimeEncoder,
		EncodeLevel: func(l zapcore.Level, enc zapcore.PrimitiveArrayEncoder) {
			enc.AppendString("sinkguard: " + l.String() + ":")
		},
	})
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(entryWriter{w})), zap.InfoLevel))
}

// entryWriter escapes log entries, which zap hands over one to a Write.
type entryWriter struct{ w io.Writer }

func (e entryWriter) Write(entry []byte) (int, error) {
	_, err := fmt.Fprintln(e.w, text.Line(strings.TrimSuffix(string(entry), "\n")))
	return len(entry), err
}
