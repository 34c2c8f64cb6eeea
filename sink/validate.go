package sink

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/internal/text"
)

// maxNames bounds a list of names, which each argument of each call is compared with.
const maxNames = 1000

// validate checks what is lost of a section once it is flattened into layers.
func (c *Config) validate(inServer bool) error {
	section := layer{inServer: inServer}
	if inServer && (c.Server != nil || c.OnBlocked != nil) {
		return section.errorf("", "Server and OnBlocked belong in the outer Config")
	}
	if _, ok := c.Tools[""]; ok {
		return section.errorf("tools", `a tool's name is empty; write "*" for every tool`)
	}
	for _, shell := range c.Shells {
		if !slices.Contains(quoting.Shells(), quoting.Shell(shell)) {
			return section.errorf("shells", "%q is not a shell that sinkguard knows; use platform, posix or cmd", shell)
		}
	}
	return nil
}

func (l *layer) errorf(key, format string, args ...any) *ConfigError {
	err := &ConfigError{InServer: l.inServer, Problem: fmt.Sprintf(format, args...)}
	if l.tool != "" {
		err.Path = []string{"tools", l.tool}
	}
	if key != "" {
		err.Path = append(err.Path, key)
	}
	return err
}

// A nameList is a config key that holds argument names.
type nameList struct {
	key   string
	names []string // nil unless the key is given
}

func (l *layer) nameLists() []nameList {
	return []nameList{
		{"shell_args", l.ShellArgs}, {"installer_args", l.InstallerArgs}, {"dispatch_args", keys(l.DispatchArgs)},
		{"quoted_args", keys(l.QuotedArgs)}, {"quoted_keys", keys(l.QuotedKeys)}, {"scalar_args", l.ScalarArgs},
		{"no_option_args", l.NoOptionArgs}, {"command_args", l.CommandArgs}, {"free_text_args", l.FreeTextArgs},
	}
}

// keys returns the keys of m in order. It is nil only if m is.
func keys[V any](m map[string]V) []string {
	if m == nil {
		return nil
	}
	return append([]string{}, slices.Sorted(maps.Keys(m))...)
}

// validate checks what can be told from one layer alone.
func (l *layer) validate() error {
	if err := rules.CheckToolGlob(l.tool); l.tool != "" && err != nil {
		return l.errorf("", "%v", err)
	}
	if l.Mode != "" && l.Mode != Deny && l.Mode != Warn {
		return l.errorf("mode", "%q is not a mode; use %q or %q", l.Mode, Deny, Warn)
	}
	if slices.Contains(l.ExtraMetachars, "") {
		return l.errorf("extra_metachars", "an empty token would match every value; remove it")
	}
	for _, list := range l.nameLists() {
		if len(list.names) > maxNames {
			return l.errorf(list.key, "more than %d names; set screen_all_str_args: true, or divide them among tools",
				maxNames)
		}
		for i, name := range list.names {
			sameName := func(other string) bool { return strings.EqualFold(name, other) }
			switch {
			case strings.TrimSpace(name) == "":
				return l.errorf(list.key, "an argument's name is empty; remove it")
			case strings.TrimSpace(name) != name:
				return l.errorf(list.key, "%q starts or ends with white space; remove that", name)
			case list.key == "quoted_args" && name == wildcardArg:
			case strings.Contains(name, "*"):
				return l.errorf(list.key, "%q would match only itself, since argument names are not globs; "+
					"write each name out, or set screen_all_str_args: true", name)
			case list.key == "no_option_args": // it combines with any other
			case (list.key == "quoted_keys" || list.key == "scalar_args") &&
				!slices.ContainsFunc(keys(l.QuotedArgs), sameName):
				return l.errorf(list.key, "%q needs a context for its values too; add it to quoted_args", name)
			case list.key != "free_text_args" && slices.ContainsFunc(l.FreeTextArgs, sameName):
				return l.errorf("free_text_args", "%q is both free text and screened by %s; keep it in one of them",
					name, list.key)
			case list.key != "command_args" && slices.ContainsFunc(l.CommandArgs, sameName):
				return l.errorf("command_args", "%q is both a command line and named in %s; keep it in one of them",
					name, list.key)
			case (list.key == "dispatch_args" || strings.HasPrefix(list.key, "quoted_")) &&
				slices.ContainsFunc(list.names[:i], sameName):
				return l.errorf(list.key, "%q is given twice, since names match in any case; keep one", name)
			}
		}
	}
	return cmp.Or(l.validateContexts("quoted_args", l.QuotedArgs), l.validateContexts("quoted_keys", l.QuotedKeys))
}

// validateEffects checks that each rule which only qualifies others has some to apply to.
func (s stack) validateEffects() error {
	hasServer := slices.ContainsFunc(s, func(l *layer) bool { return l.inServer })
	for i, l := range s {
		var hasCommandArgs, hasInstallerArgs, screensAll bool // in any layer for some of the same tools
		for _, other := range s.overlapping(l) {
			hasCommandArgs = hasCommandArgs || len(other.CommandArgs) > 0
			hasInstallerArgs = hasInstallerArgs || len(other.InstallerArgs) > 0
			screensAll = screensAll || other.ScreenAllStrArgs
		}
		if l.Commands != nil && !hasCommandArgs {
			return l.errorf("commands", "has no effect without command_args; "+
				"name the argument that holds the command line, as in command_args: [command]")
		}
		for _, tag := range l.InstallerTags {
			if tag != anyTag && (!distTag().MatchString(tag) || argshape.IsArchive([]byte(tag))) {
				return l.errorf("installer_tags", "%q is not a dist-tag; write a name such as latest or next", tag)
			}
			// At the top level the tags may be there for other servers.
			if (l.tool != "" || !hasServer || l.inServer) && !hasInstallerArgs {
				return l.errorf("installer_tags",
					"has no effect without installer_args; name the argument, as in installer_args: [version]")
			}
		}
		for _, name := range l.FreeTextArgs {
			namesIt := func(wider *layer) bool {
				return wider.find([]byte(name)) != nil || wider.others != nil || wider.refusesOption([]byte(name))
			}
			if !screensAll && !slices.ContainsFunc(s[i:], namesIt) {
				return l.errorf("free_text_args",
					"has no effect without screen_all_str_args; set screen_all_str_args: true, or remove %q", name)
			}
		}
	}
	return nil
}

// validateNoRules rejects an explicitly empty list in a config without rules, since
// the default of screening everything would contradict it.
func (s stack) validateNoRules() error {
	for _, l := range s {
		for _, list := range append(l.nameLists(), nameList{"extra_metachars", l.ExtraMetachars}) {
			if list.names != nil {
				return l.errorf(list.key, "the guard would screen nothing; name arguments in shell_args, "+
					"installer_args or dispatch_args, or set screen_all_str_args: true")
			}
		}
	}
	return nil
}

// validateContexts checks the values of QuotedArgs or QuotedKeys.
func (l *layer) validateContexts(key string, contexts map[string]Quoting) error {
	var known []string
	for _, c := range quoting.Contexts() {
		known = append(known, string(c))
	}
	for _, name := range keys(contexts) {
		if given, hint := string(contexts[name]), ""; !slices.Contains(known, given) {
			if near, ok := text.Nearest(given, known); ok {
				hint = fmt.Sprintf(" (did you mean %q?)", near)
			}
			err := l.errorf(key, "%q is not a quoting context%s; use one of %s", given, hint, strings.Join(known, ", "))
			err.Path = append(err.Path, name)
			return err
		}
	}
	return nil
}
