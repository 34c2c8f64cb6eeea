package program

import (
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/text"
)

var (
	// helperOption matches the options with which clients and installers take a
	// program to start, or settings that can name one.
	helperOption = text.LazyRegexp(`(?i)^--?(script-shell|shell|git|node-options|node-gyp|pnpmfile|(user|global|kube)?config|` +
		`use-askpass|execute|toolexec|python|post-renderer|engine)(=|$)|(proxy|local|knownhosts)command|provider[= ]|^(ext::|exec:|system:)`)
	sshHelperOption = text.LazyRegexp(`^-[46ACqrTtv]*[DFIS]`)
)

// namesHelper reports whether an argument of a client or an installer chooses other code to run.
func namesHelper(name string, words []argv.Word) bool {
	return slices.ContainsFunc(words, func(w argv.Word) bool {
		return helperOption().MatchString(w.Text) || isSSH(name) && sshHelperOption().MatchString(w.Text)
	})
}

func isSSH(name string) bool { return name == "ssh" || name == "scp" || name == "sftp" }

// RunsCode reports whether an argument makes the program called name run code
// that [Facts.Commands] does not list, whatever its class.
func (f *Facts) RunsCode(name string) bool { return f.raisedToRun || namesHelper(name, f.Args.Words) }
