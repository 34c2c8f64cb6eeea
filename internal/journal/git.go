package journal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// Git's files are recorded like any others, with three differences. New objects stay
// when a change is undone. Objects are saved only when they are removed. And all of a
// change's git files are reverted together, and only if git has not moved on.

// gitGroup is the key in plan.groups for git's files.
const gitGroup = ".git"

// gitSummary picks the deltas that a user is told of: refs, HEAD and the index, or
// else the git directory.
func gitSummary(deltas []tree.Delta) (summary []tree.Delta) {
	other := ""
	for _, d := range deltas {
		name := string(d.Path)
		switch inner := name[len(tree.GitDir(name)):]; {
		case d.Before.Kind == tree.Dir || d.After.Kind == tree.Dir:
		case !strings.Contains(inner, "/logs/") && (strings.Contains(inner, "/refs/") ||
			slices.Contains([]string{"HEAD", "index", "packed-refs"}, path.Base(inner))):
			summary = append(summary, d)
		default:
			other = tree.GitDir(name)
		}
	}
	if dir := (tree.Entry{Kind: tree.Dir}); summary == nil && other != "" {
		summary = []tree.Delta{{Path: tree.Text(other), Before: dir, After: dir}}
	}
	return summary
}

func gitDirs(r *record) []string {
	dirs := map[string]bool{}
	for _, e := range r.Edits {
		dirs[tree.GitDir(string(e.Path))] = true
	}
	delete(dirs, "")
	return slices.Sorted(maps.Keys(dirs))
}

// refsDigest identifies the present HEADs and refs of the repositories that r wrote.
// Those of remotes are left out, since editors fetch in the background.
func (s *store) refsDigest(r *record) string {
	var lines []string
	add := func(name string, e tree.Entry) {
		if e.Kind == tree.File && !strings.Contains(name, "/refs/remotes/") && !strings.HasSuffix(name, ".lock") {
			lines = append(lines, fmt.Sprintf("%q %x", name, e.Hash))
		}
	}
	for _, dir := range gitDirs(r) {
		names := []string{"HEAD", "packed-refs", "refs", "reftable"}
		for workTree := range s.index.Names(dir + "/worktrees") {
			names = append(names, "worktrees/"+workTree+"/HEAD")
		}
		for _, name := range names {
			add(dir+"/"+name, s.index.Get(dir+"/"+name))
			for name, e := range s.index.Beneath(dir + "/" + name) {
				add(name, e)
			}
		}
	}
	slices.Sort(lines)
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// A pruning is a removal of objects, after which older refs may lead nowhere.
type pruning struct {
	GitDir tree.Text `json:"git_dir"`
	Time   time.Time `json:"time"`
	By     string    `json:"by,omitzero"` // the change that can bring them back
}

func (s *store) prunings() (list []pruning) {
	data, _ := os.ReadFile(s.path("pruned")) // most stores have none
	_ = json.Unmarshal(data, &list)
	return list
}

func removesObject(d tree.Delta) bool {
	return d.Before.Skip == tree.Object && !d.Before.SameContent(d.After)
}

func (s *store) notePruning(deltas []tree.Delta, shares map[*record][]edit) error {
	if !slices.ContainsFunc(deltas, removesObject) {
		return nil
	}
	by := map[tree.Text]string{}
	for r, edits := range shares {
		for _, e := range edits {
			by[e.Path] = r.ID
		}
	}
	now, found := time.Now().UTC(), map[pruning]bool{}
	for _, d := range deltas {
		if removesObject(d) {
			found[pruning{tree.Text(tree.GitDir(string(d.Path))), now, by[d.Path]}] = true
		}
	}
	list := slices.DeleteFunc(s.prunings(), func(p pruning) bool { return now.Sub(p.Time) > 2*s.config.MaxAge })
	data, _ := json.Marshal(slices.AppendSeq(list, maps.Keys(found)))
	return s.failed(atomicfile.Write(s.path("pruned"), data, atomicfile.Options{}))
}

// revertGit plans for git's files, and finds out whether git has moved on. If
// reverting them could then damage the repository, they are left even by force.
func (p *plan) revertGit() {
	if len(p.parts.git) == 0 {
		return
	}
	dirs, unsafe := gitDirs(p.target), false
	for _, d := range p.parts.git {
		name := string(d.Path)
		p.groups[name] = gitGroup
		_, ours := p.parts.all[name+".lock"]
		locked := !ours && p.now(name+".lock").Kind != tree.Absent
		unsafe = unsafe || p.conflicts[name] || p.partial[name] == toUserEdit || locked
		delete(p.conflicts, name)
	}
	undone := undoneBy(p.history)
	for _, pruned := range p.prunings() {
		// An undo removes objects only with their whole repository.
		i := p.find(pruned.By)
		reverted := pruned.By == p.target.ID || undone[pruned.By] != "" || i >= 0 && p.history[i].Undoes != "" ||
			i >= 0 && !slices.ContainsFunc(p.recordsOf(pruned.By), func(e edit) bool { return removesObject(e.Delta) })
		unsafe = unsafe || !reverted && pruned.Time.After(p.target.Time) && slices.Contains(dirs, string(pruned.GitDir))
	}
	p.gitMoved = unsafe || !p.resumed && !p.overlapsInGit && p.refsDigest(p.target) != p.target.Refs
	for _, dir := range dirs {
		if p.parts.cameOrWent(dir) {
			p.groups[dir], unsafe = gitGroup, unsafe || p.gitMoved
		}
		unsafe = unsafe || slices.Contains(p.parts.lost, tree.Text(dir))
	}
	p.leftGroups[gitGroup] = unsafe
}

// recordsOf returns the edits of a finished change.
func (s *store) recordsOf(id string) []edit {
	if r, err := s.read("changes", id); err == nil {
		return r.Edits
	}
	return nil
}

// restoreGitDir brings back what r removed of the root's repository without approval,
// if that is more than git itself ever removes. It overwrites nothing.
func (s *store) restoreGitDir(r *record) error {
	if r.Paths != nil || r.RemovesRepository || !slices.Contains(gitDirs(r), ".git") {
		return nil
	}
	part := s.lostFromGitDir(r)
	if part == "" {
		return nil
	}
	if _, err := s.write("pending", r); err != nil { // a kill must not lose what it removed
		return err
	}
	removed := map[string]tree.Entry{}
	for _, other := range s.pending {
		if other != r && (r.Watched || other.Watched) { // without notices, one removal may be spread over several calls
			continue
		}
		s.attachSaved(other)
		for _, d := range runs(other.Edits) {
			if d.After.Kind == tree.Absent && tree.Within(part, string(d.Path)) {
				removed[string(d.Path)] = d.Before
			}
		}
	}
	p := s.newPlan(r)
	for _, name := range slices.Sorted(maps.Keys(removed)) {
		dir, _ := tree.Split(name)
		if p.now(name).Kind != tree.Absent || p.now(dir).Kind != tree.Dir && p.want[dir].Kind != tree.Dir {
			continue
		}
		if err := p.verify(removed[name]); err != nil {
			return fmt.Errorf("the repository was removed, and %s cannot be restored: %w", name, err)
		}
		p.want[name] = removed[name]
	}
	_, failure := p.restore(r.ID).Run()
	if failure == nil {
		r.RestoredGitDir = part
	}
	again := syncOptions{partial: true, only: []tree.Text{".git"}, restored: part}
	return errors.Join(failure, s.sync(context.Background(), again))
}

// lostFromGitDir returns the smallest directory that r has damaged, or "". Restoring
// more could set a branch back, with a loose ref that has been packed since.
func (s *store) lostFromGitDir(r *record) string {
	all := byPath(runs(r.Edits))
	gone := func(name string) bool {
		return all[name].Before.Kind != tree.Absent && s.index.Get(name).Kind == tree.Absent
	}
	// emptied reports whether r has removed the last file with a suffix beneath dir.
	emptied := func(dir, suffix string) (removed bool) {
		for name, d := range all {
			removed = removed || removesObject(d) && tree.Within(dir, name) && strings.HasSuffix(name, suffix)
		}
		return removed && !s.holds(dir, func(name string, e tree.Entry) bool {
			return e.Skip == tree.Object && strings.HasSuffix(name, suffix)
		})
	}
	refs, objects := gone(".git/refs"), gone(".git/objects") || gone(".git/objects/pack")
	if !objects && (emptied(".git/objects/pack", ".pack") || emptied(".git/objects", "")) {
		// Git may prune them all if no ref is left, or if it borrows from another repository.
		const header = 50 // packed-refs is no longer than this when it lists nothing
		objects = s.index.Get(".git/objects/info/alternates").Kind == tree.Absent &&
			(s.index.Get(".git/packed-refs").Size > header ||
				s.holds(".git/refs", func(_ string, e tree.Entry) bool { return e.Kind == tree.File }))
	}
	switch {
	case gone(".git/HEAD"), refs && objects:
		return ".git"
	case refs:
		return ".git/refs"
	case objects:
		return ".git/objects"
	}
	return ""
}

func (s *store) holds(dir string, match func(string, tree.Entry) bool) bool {
	for name, e := range s.index.Beneath(dir) {
		if match(name, e) {
			return true
		}
	}
	return false
}
