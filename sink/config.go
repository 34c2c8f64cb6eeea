package sink

import (
	"reflect"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Mode says what happens to a call with a finding.
type Mode string

// The modes. Where none is set a guard denies, unless it was given no rule at
// all: then it screens every argument and warns.
const (
	Deny Mode = "deny" // refuse the call
	Warn Mode = "warn" // report the finding and allow the call
)

// Config says which arguments a guard screens, and for what. The zero value
// screens every argument in [Warn] mode.
//
// For each argument, the first of these that names it decides: Server.Tools,
// Tools, Server, a preset, the Config itself. An argument that none names is screened if
// any of them sets ScreenAllStrArgs.
type Config struct {
	// Mode applies to the rules beside it, and to those in Tools and Server that
	// set none of their own.
	Mode Mode `yaml:"mode"`
	// ShellArgs names the arguments to screen for shell syntax.
	ShellArgs []string `yaml:"shell_args"`
	// ScreenAllStrArgs screens every argument, and its name, for shell syntax.
	ScreenAllStrArgs bool `yaml:"screen_all_str_args"`
	// FreeTextArgs names the arguments that ScreenAllStrArgs leaves alone. These
	// names match exactly; all others match under Unicode case folding.
	FreeTextArgs []string `yaml:"free_text_args"`
	// UnwatchedArgs names, exactly, the arguments that a proxy's watch leaves alone.
	// The other rules still screen them.
	UnwatchedArgs []string `yaml:"unwatched_args"`
	// OptionArgs names, exactly, the arguments that may hold any option. It lifts the watch's
	// check and a wider NoOptionArgs, and no other rule.
	OptionArgs []string `yaml:"option_args"`
	// InstallerArgs names the arguments that must be a bare version, or null.
	InstallerArgs []string `yaml:"installer_args"`
	// InstallerTags lists the dist-tags, such as "latest", that those may also hold.
	// "*" admits any tag or range, for a server that starts its installer without a shell.
	InstallerTags []string `yaml:"installer_tags"`
	// QuotedArgs says how the server splices each argument into a command line.
	// The name "*" stands for every argument that these rules do not name, and has
	// its name screened too.
	QuotedArgs map[string]Quoting `yaml:"quoted_args"`
	// QuotedKeys gives the keys inside one of QuotedArgs a context of their own.
	QuotedKeys map[string]Quoting `yaml:"quoted_keys"`
	// ScalarArgs names those of QuotedArgs that may not be a list or an object.
	// A server that checks no types splices the printed form, with its quotes.
	ScalarArgs []string `yaml:"scalar_args"`
	// NoOptionArgs names the arguments that may not start with "-". It adds to
	// whatever else is asked of them.
	NoOptionArgs []string `yaml:"no_option_args"`
	// ExtraMetachars lists more tokens to count as shell syntax.
	ExtraMetachars []string `yaml:"extra_metachars"`
	// DispatchArgs maps each argument that selects a function to the names it may
	// hold. An empty list admits any public identifier not known to be dangerous.
	DispatchArgs map[string][]string `yaml:"dispatch_args"`
	// CommandArgs names the arguments that hold a whole command line, which the
	// tool runs. Commands judges them, in place of the screen for shell syntax.
	CommandArgs []string `yaml:"command_args"`
	// Commands holds the rules for CommandArgs. If nil, those of the next wider
	// layer apply, and without any, every command is denied.
	Commands *Commands `yaml:"commands"`

	// Shells names those that read the server's command lines. A value must pass each. If empty it is
	// that of the wider section, or else [PlatformShell].
	Shells []Shell `yaml:"shells"`

	// Presets names built-in rules for known servers, such as "mcp-ffmpeg". Their
	// findings are refused whatever Mode says.
	Presets []string `yaml:"presets"`
	// Tools holds rules by tool name or glob. Every entry that matches applies:
	// the exact name first, then the glob with the most literal characters.
	Tools map[string]Rules `yaml:"tools"`
	// ToolPrefix is what a proxy puts before this server's tool names, such as
	// "github__". Entries of Tools and Server.Tools match a name with or without it.
	ToolPrefix string `yaml:"-"`
	// Server holds the rules for the one server that this guard protects.
	// Its own Server and OnBlocked must be nil.
	Server *Config `yaml:"-"`
	// OnBlocked, if set, is called for each call that is not allowed, before
	// [Guard.Check] returns. It must be safe for concurrent use.
	OnBlocked func(tool string, d Decision) `yaml:"-"`
}

// Rules are the settings for some tools. The fields mean what they do in
// [Config], with two additions that also hold for Config.Server: FreeTextArgs
// lifts any wider rule for the arguments it names, and a Mode given without
// anything to screen becomes the mode of the wider rules.
type Rules struct {
	Mode             Mode                `yaml:"mode"`
	ShellArgs        []string            `yaml:"shell_args"`
	ScreenAllStrArgs bool                `yaml:"screen_all_str_args"`
	FreeTextArgs     []string            `yaml:"free_text_args"`
	UnwatchedArgs    []string            `yaml:"unwatched_args"`
	OptionArgs       []string            `yaml:"option_args"`
	InstallerArgs    []string            `yaml:"installer_args"`
	InstallerTags    []string            `yaml:"installer_tags"`
	QuotedArgs       map[string]Quoting  `yaml:"quoted_args"`
	QuotedKeys       map[string]Quoting  `yaml:"quoted_keys"`
	ScalarArgs       []string            `yaml:"scalar_args"`
	NoOptionArgs     []string            `yaml:"no_option_args"`
	ExtraMetachars   []string            `yaml:"extra_metachars"`
	DispatchArgs     map[string][]string `yaml:"dispatch_args"`
	CommandArgs      []string            `yaml:"command_args"`
	Commands         *Commands           `yaml:"commands"`
}

// Commands are the rules for a command line that someone else runs. They are
// applied as [policy.Remote] describes.
type Commands struct {
	// Profile is empty, for rules that list all that may run, or [OpenProfile].
	Profile string `yaml:"profile"`
	// Deny beats Ask, and Ask beats Allow.
	Allow []policy.Rule `yaml:"allow"`
	Ask   []policy.Rule `yaml:"ask"`
	Deny  []policy.Rule `yaml:"deny"`
	// Default is for a command that no rule matches. If empty it is [policy.Deny],
	// or [policy.Allow] under [OpenProfile].
	Default policy.Verdict `yaml:"default"`
}

// OpenProfile passes any command line but privilege and system administration.
const OpenProfile = "open"

// rules returns the fields that c shares with Rules. Config repeats them so that a literal stays flat.
func (c *Config) rules() (r Rules) {
	for field, value := range reflect.ValueOf(&r).Elem().Fields() {
		value.Set(reflect.ValueOf(c).Elem().FieldByName(field.Name))
	}
	return r
}

// A Quoting is the way a server splices an argument into a command line. A value
// passes if each of [Config.Shells] would deliver it unchanged from there,
// in every directory and with any variables.
type Quoting string

// The quoting contexts, each with the place of the value V.
const (
	Unquoted        Quoting = "unquoted"          // cmd V
	Words           Quoting = "words"             // cmd V, meant as any number of words
	Double          Quoting = "double"            // cmd "V"
	Single          Quoting = "single"            // cmd 'V'
	UnquotedOrEmpty Quoting = "unquoted_or_empty" // cmd V, left out when empty
	DoubleEscaped   Quoting = "double_escaped"    // cmd "V", with each " written as \"
	FlagValue       Quoting = "flag_value"        // cmd --key=V, as DoubleEscaped if V has a space
	Nested          Quoting = "nested"            // sh -c 'cmd "V"', or sh -c "cmd 'V'"
)

// wildcardArg is the name in QuotedArgs for the arguments that its block does not name.
const wildcardArg = "*"

// A Shell is a program that reads a server's command lines.
type Shell string

// The shells.
const (
	PlatformShell Shell = "platform" // CmdShell on Windows, and else POSIXShell, as in Node and Python
	POSIXShell    Shell = "posix"    // sh, dash and bash
	CmdShell      Shell = "cmd"      // cmd.exe
)

// A Preset is a ready-made config, with the vulnerabilities that it addresses.
type Preset struct {
	Config Config
	CVEs   []string
	CWEs   []string
	OWASP  []string // entries of the OWASP MCP Top 10
}

// DefaultPreset screens every argument in [Warn] mode, so adopting it breaks no
// call. Add the free text that it flags to Config.FreeTextArgs, then set
// Config.Mode to [Deny].
func DefaultPreset() Preset {
	p := Preset{
		Config: Config{Mode: Warn, ScreenAllStrArgs: true},
		CWEs:   []string{"CWE-78", "CWE-829"},
		OWASP:  []string{"MCP05"},
	}
	for _, known := range preset.All() {
		if known.CVE != "" {
			p.CVEs = append(p.CVEs, known.CVE)
		}
	}
	return p
}

// A ConfigError reports an invalid or self-contradictory [Config].
type ConfigError struct {
	// Path holds the YAML keys down to the one at fault, such as
	// {"tools", "send_*", "mode"}.
	Path []string
	// InServer says that Path starts at Config.Server.
	InServer bool
	// Problem says what is wrong and how to fix it.
	Problem string
}

func (e *ConfigError) Error() string {
	where := strings.Join(e.Path, ".")
	if e.InServer {
		where = strings.TrimSpace(where + " in the server's rules")
	}
	return where + ": " + e.Problem
}
