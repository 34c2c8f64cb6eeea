// Package variable knows which environment variables change what a program
// runs, or where it connects. It states facts and gives no verdicts.
package variable

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

// Effect is what a variable does to the programs that inherit it.
type Effect int

// The effects of a variable.
const (
	None    Effect = iota
	Lookups        // changes which program a name finds
	Loads          // puts other code into any program
	Tunes          // changes the modules or settings of an interpreter or a tool
	Names          // holds a command line that tools run
)

// variables lists names, and prefixes with a closing "*", by effect.
var variables = [...]string{
	Lookups: "PATH",
	Loads: `LD_* DYLD_* GCONV_PATH BASH_ENV BASH_FUNC_* BASH_CMDS BASH_ALIASES BASH_LOADABLES_PATH SHELLOPTS
		BASHOPTS PROMPT_COMMAND ZDOTDIR FPATH EXECSHELL GIT_EXEC_PATH GIT_CONFIG_COUNT GIT_CONFIG_KEY_*
		GIT_CONFIG_VALUE_* GIT_CONFIG_PARAMETERS`,
	Tunes: `HOME XDG_CONFIG_HOME SHELL CDPATH PS4 PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE
		PYTHONBREAKPOINT PYTEST_PLUGINS PYTEST_ADDOPTS NODE_OPTIONS NODE_PATH NPM_CONFIG_* npm_config_* PERL5LIB
		PERL5OPT PERLLIB PERL5DB RUBYLIB RUBYOPT GEM_PATH BUNDLE_GEMFILE LUA_PATH LUA_CPATH LUA_INIT PHPRC
		PHP_INI_SCAN_DIR CLASSPATH JAVA_HOME JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS GOFLAGS GOROOT GOENV
		GOTOOLCHAIN RUSTC RUSTC_WRAPPER RUSTFLAGS CARGO_HOME CC CXX MAKEFLAGS MAKEFILES AWKPATH AWKLIBPATH
		TAR_OPTIONS RIPGREP_CONFIG_PATH GIT_CONFIG GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_DIR GIT_TEMPLATE_DIR
		GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY`,
	Names: `PAGER MANPAGER EDITOR VISUAL BROWSER LESSOPEN LESSCLOSE SSH_ASKPASS RSYNC_RSH GIT_PAGER GIT_EDITOR
		GIT_SEQUENCE_EDITOR GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GIT_EXTERNAL_DIFF GIT_PROXY_COMMAND`,
}

// EffectOf returns the effect of setting the variable with that name.
func EffectOf(name string) Effect {
	for effect, names := range variables {
		for listed := range strings.FieldsSeq(names) {
			if start, wild := strings.CutSuffix(listed, "*"); name == listed || wild && strings.HasPrefix(name, start) {
				return Effect(effect)
			}
		}
	}
	return None
}

// Inert reports whether a command line is one of those that switch off a pager or an editor.
func Inert(line string) bool {
	return slices.Contains([]string{"", "cat", "true", "false", ":"}, line)
}

var (
	redirecting = text.LazyRegexp(`(?i)_(proxy|config|ca_bundle)$|^(` +
		`(GIT|GH|SSH|SSL|OPENSSL|CURL|XDG|NODE|NPM|PNPM|YARN|BUN|DENO|COREPACK|PIP|PIPX|UV|POETRY|CONDA|CARGO|` +
		`RUSTUP|CGO|BUNDLE|GEM|COMPOSER|MAVEN|GRADLE|DOTNET|NUGET|DOCKER|HELM|TF|AWS|RSYNC|PYENV|ASDF|MISE|VOLTA)_|` +
		`PYTHON|PERL|RUBY|` +
		`(WGETRC|NETRC|KUBECONFIG|HOSTALIASES|PREFIX|GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE|AUTH|VCS))$)`)
	ordinary = text.LazyRegexp(
		`^(GIT_(AUTHOR|COMMITTER)_\w+|GIT_TERMINAL_PROMPT|NODE_ENV|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|UTF8))$`)
)

// Redirects reports whether a variable may change where a client connects, whom
// it trusts, where it writes or which helpers it starts.
func Redirects(name string) bool {
	return redirecting().MatchString(name) && !ordinary().MatchString(name)
}

// Steers reports whether a variable is known to change what code a program runs,
// or where it connects or writes. What is granted to the program then goes to
// whoever set the variable.
func Steers(name, value string) bool {
	switch EffectOf(name) {
	case None:
		return Redirects(name)
	case Names:
		return !Inert(value)
	}
	return true
}
