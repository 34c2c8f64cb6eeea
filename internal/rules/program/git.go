package program

import (
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
	"github.com/sinkguard/sinkguard/internal/rules/variable"
	"github.com/sinkguard/sinkguard/internal/text"
)

// Git itself has no class: a subcommand that is not listed may be an alias.
var gitTools = []entry{{
	names: "git", style: complete | verbs, inspect: git, aliases: "stage,add",
	options: "-C=/ -c= --config-env= --git-dir=< --work-tree=< --namespace= --attr-source= --exec-path? -P,--no-pager",
	unsafe:  "--output --unsafe-paths --sendmail-cmd --to-cmd --cc-cmd --smtp-server",
	sub: map[string]string{
		"push": `-f,--force --force-with-lease? -d,--delete -u,--set-upstream -n,--dry-run -o,--push-option= --repo=
			--exec,--receive-pack=! --mirror --no-verify -q,--quiet -v,--verbose`,
		"fetch pull ls-remote": `-f,--force -p,--prune --exec,--upload-pack=! --depth= --deepen= --shallow-since=
			--shallow-exclude= --set-upstream -q,--quiet -j,--jobs= --refmap= --filter= --negotiation-tip= --sort=
			-o,--server-option= -s,--strategy= -X,--strategy-option=`,
		"clone": `-u,--upload-pack=! -b,--branch= -c,--config= --depth= -q,--quiet -o,--origin= -j,--jobs=
			--template=< --reference=< --reference-if-able=< --separate-git-dir=> --shallow-since=
			--shallow-exclude= --filter= --revision= --ref-format= --server-option= --bundle-uri=
			--recursive,--recurse-submodules?`,
		"commit": `-m,--message= -F,--file=< -a,--all -n,--no-verify --amend -C,--reuse-message= -c= --author= --date=
			-S,--gpg-sign? -u,--untracked-files? -q,--quiet -s,--signoff`,
		"init": "-b,--initial-branch= --template=< --separate-git-dir=> --object-format= --ref-format= " +
			"--shared?",
		"worktree":    "-f,--force -b= -B= --reason=",
		"fast-export": "--export-marks=> --import-marks=<",
		"add":         "-A,--no-ignore-removal,--all -f,--force -u,--update -p,--patch -n,--dry-run",
		"rm mv":       "-f,--force -n,--dry-run",
		"clean":       "-f,--force -n,--dry-run -e,--exclude= -q,--quiet",
		"reset":       "--hard --soft --mixed -q,--quiet",
		"restore":     "-S,--staged -W,--worktree -s,--source=",
		"checkout":    "-f,--force -b= -B= -t,--track? --no-track -q,--quiet",
		"switch": "-f,--discard-changes,--force -c,--create= -C,--force-create= -t,--track? --no-track " +
			"-q,--quiet",
		"stash":  "-m,--message= -u,--include-untracked -a,--all",
		"notes":  "-m,--message=",
		"merge":  "-m= -s,--strategy= -X,--strategy-option=",
		"rebase": "-x,--exec=! -i,--interactive --onto= -s,--strategy= -X,--strategy-option=",
		"tag": "-l,--list -d,--delete -f,--force -a,--annotate -m,--message= --contains= --merged= " +
			"--no-merged= --points-at= --sort= --format=",
		"grep":           "-e= -f=< -O,--open-files-in-pager?! -A= -B= -C=",
		"checkout-index": "--prefix=> -a,--all -f,--force",
		"difftool":       "-x,--extcmd=!",
		"archive":        "-o,--output=> --remote= --exec=!",
		"format-patch":   "-o,--output-directory=> --stdout",
		"log show diff whatchanged diff-tree diff-index diff-files shortlog rev-list range-diff blame " +
			"reflog": `--output=> -n,--max-count= -S= -G= -L= --grep= --author= --since= --until=`,
		"branch": `-d,--delete -D -m,--move -M -c,--copy -C -f,--force -u,--set-upstream-to= --unset-upstream
			-t,--track? --no-track --edit-description -l,--list -a,--all -r,--remotes --contains= --merged=
			--no-merged= --points-at= --sort= --format= -v,--verbose -q,--quiet`,
		"config": `-l,--list -e,--edit --get --get-all --get-regexp --get-urlmatch --get-color --unset --unset-all
			--add --replace-all --remove-section --rename-section -f,--file=< -t,--type= --default= --global
			--local --system`,
		"index-pack mailsplit bugreport": "-o,--output-directory=>",
		"filter-branch": `--setup=! --env-filter=! --tree-filter=! --index-filter=! --parent-filter=! --msg-filter=!
			--commit-filter=! --tag-name-filter=!`,
	},
	cases: map[Class]string{
		Read: `$, status, diff, log, show, blame, annotate, grep, ls-files, ls-tree, cat-file, rev-parse, rev-list,
			describe, shortlog, whatchanged, name-rev, merge-base, for-each-ref, show-ref, show-branch, diff-tree,
			diff-index, diff-files, range-diff, cherry, count-objects, check-ignore, check-attr, check-ref-format,
			var, version, help, verify-commit, verify-tag, verify-pack, show-index, check-mailmap, archive, reflog,
			branch $, branch --list, tag $, tag --list, stash list, stash show, remote $, remote show $,
			remote get-url, worktree list, submodule $, submodule status, notes list, notes show, symbolic-ref * $,
			config * $, config get, config list, config --list, config --get, config --get-all,
			config --get-regexp, config --get-urlmatch, config --get-color, sparse-checkout list, lfs ls-files,
			lfs status, lfs env, lfs version, clean --dry-run, remote show * -n, submodule summary, notes $,
			bisect log, fsck, hash-object, patch-id, stripspace, apply --check, apply --stat, apply --numstat,
			bundle verify, bundle list-heads, column, get-tar-commit-id, fmt-merge-msg, fast-export,
			format-patch --stdout`,
		Write: `init, add, commit, checkout, switch, restore, reset, rm, mv, clean, stash, merge, rebase,
			cherry-pick, revert, apply, am, format-patch, tag, branch, bisect, worktree, notes, gc, prune, repack,
			pack-refs, fsck --lost-found, bundle, update-index, update-ref, symbolic-ref, hash-object -w,
			write-tree, read-tree, commit-tree, mktree, mktag, merge-file, merge-tree, checkout-index, rerere,
			replace, interpret-trailers, submodule foreach, reflog expire, reflog delete, reflog drop,
			reflog write, fast-import, lfs track, lfs untrack, symbolic-ref --delete, symbolic-ref -d,
			apply --apply, branch --delete *, branch -D *, subtree split, subtree merge, replay, mailinfo,
			mailsplit, bugreport, index-pack, pack-objects, unpack-objects, unpack-file, prune-packed,
			commit-graph, multi-pack-index, update-server-info`,
		Run: "difftool, mergetool, filter-branch, hook",
		GitConfig: `config, config edit $, config --edit, config --unset, config --unset-all,
			config --remove-section, remote, branch -m, branch -M, branch -c, branch -C,
			branch --set-upstream-to=*, branch --unset-upstream, branch --track, branch --edit-description,
			branch * origin/*, checkout --track, switch --track, checkout origin/* -b *, checkout origin/* -B *,
			switch origin/* -c *, worktree add --track, init --shared, submodule, sparse-checkout, maintenance,
			lfs install, lfs uninstall`,
		Network: `push, pull, fetch, clone, ls-remote, send-email, send-pack, fetch-pack, svn, lfs, remote update,
			remote show *, remote prune, submodule add, submodule update, archive --remote=*, subtree push,
			subtree pull, subtree add`,
	},
}}

var (
	// gitInert matches settings that neither name a command nor load more settings.
	gitInert = text.LazyRegexp(`^((user|author|committer|color|advice|log|status|grep|column|i18n|gc|pack|safe|commit|tag|rebase|pull|push|format|blame|apply|` +
		`am|branch|checkout|feature|fetch|index|maintenance|notes|rerere|stash|submodule)\.\w+|color\..*|protocol\.file\.allow|` +
		`init\.defaultbranch|core\.(quotepath|autocrlf|eol|safecrlf|filemode|ignorecase|abbrev|whitespace|longpaths|symlinks|commentchar|untrackedcache|preloadindex|` +
		`excludesfile|compression)|` +
		`diff\.(renames|noprefix|algorithm|context|mnemonicprefix|colormoved|renamelimit|submodule|ignoresubmodules|relative|` +
		`wserrorhighlight|indentheuristic|interhunkcontext)|merge\.(ff|conflictstyle|renames|renamelimit|autostash|log|stat))$`)
	// gitPath matches the start of a repository's address that git takes for a path.
	gitPath = text.LazyRegexp(`^(\.{0,2}/|file:///[^%]*$)`)
	// gitFurther matches settings that can send a fetch on to other sources.
	gitFurther = text.LazyRegexp(`^(?i:fetch|submodule|transfer)\.`)
	// gitCommand matches settings whose value is a command line.
	gitCommand = text.LazyRegexp(`^(core\.(pager|editor|sshcommand|fsmonitor|askpass)|sequence\.editor|diff\.external|pager\..*|.*\.(textconv|command|cmd|driver|clean|smudge|process|program))$`)
)

func git(f *Facts) {
	a := f.Args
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
		f.start(a.Rest(2))
	case f.verb(0, "submodule") && f.verb(1, "foreach"):
		f.Scripts = append(f.Scripts, argv.Join(a.Rest(2)))
	case f.verb(0, "submodule") && f.verb(1, "add", "update"):
		f.GitConfig = true
	case f.verb(0, "push", "pull", "fetch"):
		f.GitConfig = a.Has("--set-upstream")
		// A refspec with a plus sign is forced.
		if slices.ContainsFunc(a.Operands, func(o argv.Operand) bool { return strings.HasPrefix(o.Text, "+") }) {
			f.implies("--force")
		}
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
	if f.Class == Write {
		gitWrites(f)
	}
	if _, stray := a.Stray(); stray {
		f.MayWrite = true
	}
	f.use(Mentions, a.Operands[1:])
}

// gitWrites says where a command that changes files does so.
func gitWrites(f *Facts) {
	a := f.Args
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

// readsLocalRepository reports whether a clone, fetch, pull or ls-remote names
// its source by a path, and no other. A push is left out: it changes another repository.
func readsLocalRepository(f *Facts) bool {
	a := f.Args
	if stray, _ := a.Stray(); stray.Final || len(a.Operands) < 2 || !f.verb(0, "clone", "fetch", "pull", "ls-remote") ||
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
var localOptions = strings.Fields(`-C --git-dir --work-tree --template --set-upstream --separate-git-dir --quiet -v
	--verbose --progress --jobs --force --prune --dry-run --depth --deepen --unshallow --shallow-since
	--shallow-exclude --filter --branch --single-branch --revision --origin --bare --mirror -l --local -s --shared
	-n --sparse --ref-format --reference --reference-if-able --dissociate -t --tags -h --heads --branches --refs
	--symref --sort --exit-code --refmap -r --rebase --ff --ff-only --squash --autostash --stat
	--allow-unrelated-histories --strategy --strategy-option`)

func mayReachFurther(o argv.Option) bool {
	if o.Name == "-c" || o.Name == "--config" {
		return gitFurther().MatchString(o.Value.Text)
	}
	return !strings.HasPrefix(o.Name, "--no-") && !slices.Contains(localOptions, o.Name)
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
			f.Scripts = append(f.Scripts, a.Value)
		}
	case key == "core.hookspath" && (a.Value.Is("/dev/null") || a.Value.Is("")):
	case strings.HasPrefix(key, "alias.") && !a.Value.Open:
		line, shell := strings.CutPrefix(a.Value.Text, "!")
		if !shell {
			line = "git " + line
		}
		f.Scripts = append(f.Scripts, argv.Word{Text: line + ` "$@"`})
	default:
		f.Opaque = "a setting given with -c may make git run another program"
	}
}
