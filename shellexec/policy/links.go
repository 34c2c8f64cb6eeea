package policy

import (
	"os"
	"path"
	"path/filepath"

	"github.com/sinkguard/sinkguard/internal/rules/program"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// noteCopies remembers where cp, mv or ln puts each source. With no sandbox and no
// listener, nothing would see a later write follow a symlink that came along.
func (j *judge) noteCopies(c call, p program.Path) {
	to := j.abs(p.Text)
	if j.mode != Unconfined || !j.noRecheck || to == "" || p.Open {
		return
	}
	for _, source := range p.From {
		from := j.abs(source.Text)
		if source.Open || from == "" {
			continue
		}
		if from = locateFile(from); path.Base(c.words[0].Text) == "ln" || j.mayFollowNewLink(from) {
			from = ""
		}
		put(&j.copied, locateFile(to+"/"+path.Base(source.Text)), from)
		if info, err := os.Stat(to); err != nil || !info.IsDir() {
			put(&j.copied, locateFile(to), from)
		}
	}
}

// mayFollowNewLink reports whether a path may lead through a symlink that the script puts there.
func (j *judge) mayFollowNewLink(full string) bool {
	if len(j.copied) == 0 || full == "" {
		return false
	}
	full = locateFile(full)
	for dir := full; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if from, ok := j.copied[dir]; ok {
			if was := from + full[len(dir):]; from == "" || workspace.Resolve(was) != was {
				return true
			}
		}
	}
	return false
}
