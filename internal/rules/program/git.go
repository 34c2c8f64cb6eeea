package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/variable"
	"github.com/sinkguard/sinkguard/internal/text"
)

var (
	// gitInert matches settings that neither name a command nor load more settings.
	gitInert = text.LazyRegexp(`^((user|author|committer|color|advice|log|status|grep|column|i18n|gc|pack|safe|` +
		`commit|tag|rebase|pull|push|format|blame|apply|am|branch|checkout|feature|fetch|index|maintenance|notes|` +
		`rerere|stash|submodule)\.\w+|color\..*|protocol\.file\.allow|init\.defaultbranch|` +
		`core\.(quotepath|autocrlf|eol|safecrlf|filemode|ignorecase|abbrev|whitespace|longpaths|symlinks|` +
		`commentchar|untrackedcache|preloadindex|excludesfile|compression)|` +
		`diff\.(renames|noprefix|algorithm|context|mnemonicprefix|colormoved|renamelimit|submodule|` +
		`ignoresubmodules|relative|wserrorhighlight|indentheuristic|interhunkcontext)|` +
		`merge\.(ff|conflictstyle|renames|renamelimit|autostash|log|stat))$`)
	// gitPath matches the start of a repository's address that git takes for a path.
	gitPath = text.LazyRegexp(`^(\.{0,2}/|file:///[^%]*$)`)
	// gitFurther matches settings that can send a fetch on to other sources.
	gitFurther = text.LazyRegexp(`^(?i:fetch|submodule|transfer)\.`)
	// gitCommand matches settings whose value is a command line.
	gitCommand = text.LazyRegexp(`^(core\.(pager|editor|sshcommand|fsmonitor|askpass)|` +
		`sequence\.editor|diff\.external|pager\..*|.*\.(textconv|command|cmd|driver|clean|smudge|process|program))$`)
)

func git(f *Facts) {
	a := &f.Args
	for _, o := range a.Options {
		global := len(a.Operands) == 0 || o.End <= a.Operands[0].Index
		switch {
		case o.Name == "-c" && global, o.Name == "--config":
			gitSetting(f, o.Value)
		case o.Name == "--git-dir", o.Name == "--template":
			f.raise(Run) // the directory's own hooks and config are not protected
		case o.Name == "--config-env", o.Name == "--exec-path" && !o.Value.Is(""):
			f.Opaque = o.Name + " can make git run any program"
		}
	}
	if len(a.Operands) == 0 {
		return
	}
	switch {
	case f.verb(0, "bisect") && f.verb(1, "run"):
		f.start(Certain, a.Rest(2))
	case f.verb(0, "submodule") && f.verb(1, "foreach"):
		f.script(argv.Join(a.Rest(2)))
	case f.verb(0, "submodule") && f.verb(1, "add", "update"):
		f.GitConfig = true
	case f.verb(0, "push", "pull", "fetch"):
		f.GitConfig = a.Has("--set-upstream")
		// A refspec with a plus sign is forced.
		if slices.ContainsFunc(a.Operands, func(o argv.Operand) bool { return strings.HasPrefix(o.Text, "+") }) {
			f.implies("--force")
		}
		if f.verb(0, "push") {
			drasticPush(f)
		}
	case f.verb(0, "config") && f.Class == GitConfig && a.Has("--file"):
		f.raise(Run) // that file may be one that says what to run
	case f.verb(0, "branch") && a.Has("-D"):
		f.implies("--delete", "--force")
	case f.verb(0, "branch") && a.Has("--delete") && a.Has("--force"):
		f.implies("-D")
	}
	if f.Class == Network && readsLocalRepository(f) {
		localTransfer(f)
	}
	if f.Class == GitConfig && a.Has("--no-track") && !a.Has("--move", "-M") {
		f.Class = Write
	}
	f.Tracks = f.Class == GitConfig && f.verb(0, "branch", "checkout", "switch", "worktree")
	if f.Class == Write {
		gitWrites(f)
	}
	if f.verb(0, "clone") && len(a.Operands) == 3 {
		f.unpacks(a.Operands[2].Word)
	} else if f.verb(0, checkouts...) && !keepsFiles(f) {
		f.unpacks(anywhere)
	}
	f.MayWrite = f.MayWrite || a.Stray().Open
	f.use(Mentions, a.Operands[1:])
}

// checkouts are the subcommands that may put files from the repository, or from a patch, into a work tree.
var checkouts = []string{"am", "apply", "bisect", "checkout", "checkout-index", "cherry-pick", "clone", "filter-branch",
	"merge", "mv", "pull", "read-tree", "rebase", "reset", "restore", "revert", "sparse-checkout", "stash", "submodule",
	"subtree", "switch", "worktree"}

// keepsFiles reports whether one of the checkouts only makes a branch at HEAD, or only unstages.
func keepsFiles(f *Facts) bool {
	a := &f.Args
	return len(a.Operands) == 1 && a.Has("-b", "--create") && !a.Has("--force") ||
		f.verb(0, "reset") && len(a.Options) == 0 && !a.Stray().Open
}

// gitWrites says where a command that changes files does so.
func gitWrites(f *Facts) {
	a := &f.Args
	var named []argv.Operand
	switch {
	case f.verb(0, "init"):
		named = a.Operands[1:]
		f.InPlace = len(named) == 0
	case f.verb(0, "clone"):
		f.InPlace = len(a.Operands) == 2
	case f.verb(0, "bundle") && f.verb(1, "create"), f.verb(0, "worktree") && f.verb(1, "add", "remove"):
		named = a.Operands[2:min(3, len(a.Operands))]
		f.InPlace = f.verb(0, "worktree")
	case f.verb(0, "worktree") && f.verb(1, "move"):
		named, f.InPlace = a.Operands[2:], true
	case f.verb(0, "format-patch"):
		f.InPlace = !a.Has("--output-directory")
	default:
		f.InPlace = !f.raisedFromRead // "git diff --output=FILE" writes that file alone
	}
	f.use(Writes, named)
	if tree := a.Find("--work-tree"); tree != nil {
		f.path(tree.Value, Writes)
	}
}

func drasticPush(f *Facts) {
	// A refspec with no source deletes.
	if slices.ContainsFunc(f.Args.Operands, func(o argv.Operand) bool { return strings.HasPrefix(o.Text, ":") }) {
		f.implies("--delete")
	}
	for _, option := range []string{"--force-with-lease", "--prune", "--delete", "--force", "--mirror"} {
		if f.Args.Has(option) {
			f.Drastic += " " + option
		}
	}
}

// readsLocalRepository reports whether a clone, fetch, pull or ls-remote names
// its source by a path, and no other. A push is left out: it changes another repository.
func readsLocalRepository(f *Facts) bool {
	a := &f.Args
	if a.Stray().Final || len(a.Operands) < 2 || !f.verb(0, "clone", "fetch", "pull", "ls-remote") ||
		slices.ContainsFunc(a.Options, mayReachFurther) {
		return false
	}
	source := a.Operands[1].Word
	if source.Is(".") || source.Is("..") || gitPath().MatchString(source.Text) {
		return true
	}
	// Only clone has no remotes that a bare name could mean. "host:path" is for ssh.
	return f.verb(0, "clone") && !source.Open && !strings.Contains(source.Text, ":")
}

// localOptions are known to leave a transfer with the one source that it names.
// Any other may add a source, take the path for its own value, or hand it to a command.
const localOptions = `-C --git-dir --work-tree --template --set-upstream --separate-git-dir --quiet -v
	--verbose --progress --jobs --force --prune --dry-run --depth --deepen --unshallow --shallow-since
	--shallow-exclude --filter --branch --single-branch --revision --origin --bare --mirror -l --local -s --shared
	-n --sparse --ref-format --reference --reference-if-able --dissociate -t --tags -h --heads --branches --refs
	--symref --sort --exit-code --refmap -r --rebase --ff --ff-only --squash --autostash --stat
	--allow-unrelated-histories --strategy --strategy-option`

func mayReachFurther(o argv.Option) bool {
	if o.Name == "-c" || o.Name == "--config" {
		return gitFurther().MatchString(o.Value.Text)
	}
	return !strings.HasPrefix(o.Name, "--no-") && !slices.Contains(strings.Fields(localOptions), o.Name)
}

// localTransfer says what a command does that [readsLocalRepository].
func localTransfer(f *Facts) {
	ops := f.Args.Operands
	source := ops[1].Word
	source.Text = strings.TrimPrefix(source.Text, "file://")
	f.path(source, Reads)
	switch {
	case f.GitConfig:
		f.Class = GitConfig
	case f.raisedToRun:
		f.Class = Run
	case f.verb(0, "ls-remote"):
		f.Class = Read
	default:
		f.Class = Write
	}
	if f.verb(0, "clone") {
		f.use(Writes, ops[2:])
	}
}

// gitSetting reads the value of "git -c".
func gitSetting(f *Facts, setting argv.Word) {
	a, ok := assignment(setting)
	if !ok && !setting.Open {
		return // sets a flag to true
	}
	key := strings.ToLower(a.Name.Text)
	switch {
	case gitInert().MatchString(key):
	case gitCommand().MatchString(key):
		if a.Value.Open || !variable.Inert(a.Value.Text) {
			f.script(a.Value)
		}
	case key == "core.hookspath" && (a.Value.Is("/dev/null") || a.Value.Is("")):
	case strings.HasPrefix(key, "alias.") && !a.Value.Open:
		line, shell := strings.CutPrefix(a.Value.Text, "!")
		if !shell {
			line = "git " + line
		}
		f.script(argv.Word{Text: line + ` "$@"`})
	default:
		f.Opaque = "a setting given with -c may make git run another program"
	}
}
