package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/suggest"
	"github.com/sinkguard/sinkguard/internal/gate/audit"
)

func newSuggestCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "suggest",
		Short: "Print a config in deny mode, learned from the audit log",
		Long: `Suggest prints your config with a section in deny mode for each server in the
audit log, and rules learned from its calls: how the server quotes an argument,
and which are versions, command lines or free text. Every other argument is
screened. A server that the watch saw start no program is left alone.

The config passes every call that the watch found harmless. Its first comment
lists the logged calls that it would refuse, so read that before you use it.
Write it to a new file: the shell would empty the config before it is read.`,
		Example: `  sinkguard suggest > suggested.yaml
  mv suggested.yaml ~/.config/sinkguard/config.yaml`,
		Args: cobra.NoArgs,
		RunE: withConfig(a.loadConfig, a.suggest),
	}
}

func (a *app) suggest(cmd *cobra.Command, file *config.File, _ []string) error {
	if err := cmp.Or(file.Err(), a.checkNotPrintingTo(file.Path)); err != nil {
		return usageError{err}
	}
	var evidence suggest.Evidence
	for record, err := range audit.Read(file.StateDir, a.warn) {
		if err = cmp.Or(err, cmd.Context().Err()); err != nil {
			return err
		}
		evidence.Add(record)
	}
	if evidence.Calls() == 0 {
		return fmt.Errorf(`no calls to learn from in the audit log, %s
Use a server for a while behind "sinkguard proxy -- COMMAND", then run suggest again.
If that proxy has a --config, give the same one here. Calls to sinkguard's own tools do not count`,
			filepath.Join(file.StateDir, audit.FileName))
	}
	suggestion, err := evidence.Suggest(file)
	if err != nil {
		return err
	}
	defer a.log.Info(fmt.Sprintf("this config would refuse %d of the %d logged calls; its first comment says more",
		suggestion.Refused, evidence.Calls()))
	return printf("%s", suggestion.Text)
}

// checkNotPrintingTo catches a redirection into the config that is being read.
func (a *app) checkNotPrintingTo(configPath string) error {
	out, outErr := os.Stdout.Stat()
	in, inErr := os.Stat(configPath)
	switch {
	case outErr != nil || inErr != nil || !in.Mode().IsRegular() || !os.SameFile(out, in):
	case in.Size() > 0:
		return usagef("the suggestion is a whole config, and cannot be appended to %s; write it to a new file, "+
			"then move that into place", configPath)
	default:
		a.warn(configPath + ` was emptied by ">" before it could be read, so any settings that it had, ` +
			`state_dir included, are lost. Next time write to a new file, then move that into place`)
	}
	return nil
}
