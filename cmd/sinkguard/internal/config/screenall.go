package config

import (
	"errors"
	"maps"
	"slices"

	"github.com/sinkguard/sinkguard/sink"
)

// A sink.Config cannot tell "screen_all_str_args: false" from silence, and with
// no rule it screens everything. So what an explicit false means is settled here.

// A block is a guard section, or one entry of its tools.
type block struct {
	key        string // of its screen_all_str_args
	screensAll bool
	names      int  // of the arguments that it screens
	underAll   bool // a section around it screens every argument
}

// blocks lists the blocks that apply to the named server.
func (f *File) blocks(server string) []block {
	const key = ".screen_all_str_args"
	var blocks []block
	underAll := false
	add := func(path string, c sink.Config) {
		names := len(c.ShellArgs) + len(c.InstallerArgs) + len(c.DispatchArgs) + len(c.CommandArgs) +
			len(c.QuotedArgs) + len(c.NoOptionArgs) + len(c.Presets)
		blocks = append(blocks, block{path + key, c.ScreenAllStrArgs, names, underAll})
		underAll = underAll || c.ScreenAllStrArgs
		for _, tool := range slices.Sorted(maps.Keys(c.Tools)) {
			r := c.Tools[tool]
			names := len(r.ShellArgs) + len(r.InstallerArgs) + len(r.DispatchArgs) + len(r.CommandArgs) +
				len(r.QuotedArgs) + len(r.NoOptionArgs)
			blocks = append(blocks, block{path + ".tools." + tool + key, r.ScreenAllStrArgs, names, underAll})
		}
	}
	add("guard", f.Guard)
	add("servers."+server+".guard", f.Servers[server].Guard)
	return blocks
}

func (f *File) saysFalse(b block) bool { return !b.screensAll && f.lines[b.key] > 0 }

// checkScreensSomething refuses a false that leaves the server with no rule.
func (f *File) checkScreensSomething(server string) error {
	blocks := f.blocks(server)
	i := slices.IndexFunc(blocks, f.saysFalse)
	if i < 0 || slices.ContainsFunc(blocks, func(b block) bool { return b.screensAll || b.names > 0 }) {
		return nil
	}
	return f.ErrorAt(blocks[i].key, errors.New(
		"the guard would screen nothing; name arguments in shell_args, installer_args or dispatch_args, or set "+
			"this to true"))
}

// warnOfOverruledFalse points out each false that a wider true overrules.
func (f *File) warnOfOverruledFalse(server string) {
	for _, b := range f.blocks(server) {
		if !b.underAll || !f.saysFalse(b) {
			continue
		}
		warning := f.ErrorAt(b.key, errors.New("false does not undo the wider true; list the arguments to leave "+
			"alone in free_text_args")).Error()
		if !slices.Contains(f.Warnings, warning) {
			f.Warnings = append(f.Warnings, warning)
		}
	}
}
