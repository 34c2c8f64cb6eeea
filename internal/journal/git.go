package journal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/atomicfile"
	"github.com/sinkguard/sinkguard/internal/journal/tree"
	"github.com/sinkguard/sinkguard/internal/workspace/git"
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

func gitDirs(edits []edit) []string {
	dirs := map[string]bool{}
	for _, e := range edits {
		dirs[tree.GitDir(string(e.Path))] = true
	}
	delete(dirs, "")
	return slices.Sorted(maps.Keys(dirs))
}

// refsDigest identifies the present refs that an undo of r relies on: the packed ones, and the HEAD and
// branch of the workspace and of each work tree that r had a part in. It takes every one with all, as in
// older records, and where r changed a HEAD, since the branch that it left may now be another work
// tree's. Those of remotes are left out, since editors fetch in the background.
func (j *Journal) refsDigest(r *record, all bool) string {
	const maxHead = 4096
	var lines []string
	add := func(name string, e tree.Entry) {
		if e.Kind == tree.File && !strings.Contains(name, "/refs/remotes/") && !strings.HasSuffix(name, ".lock") {
			lines = append(lines, fmt.Sprintf("%q %x", name, e.Hash))
		}
	}
	wrote := parts{all: byPath(runs(r.Edits))}
	for name := range wrote.all {
		dir, base := tree.Split(name)
		gitDir := tree.GitDir(name)
		all = all || base == "HEAD" && (dir == gitDir || path.Dir(dir) == gitDir+"/worktrees")
	}
	own, _ := j.root.Rel(git.Dir(git.Top(j.root.Dir)))
	for _, dir := range gitDirs(r.Edits) {
		names, whole := []string{dir + "/packed-refs", dir + "/reftable"}, all || wrote.cameOrWent(dir)
		if whole {
			names = append(names, dir+"/refs")
		}
		workTrees := []string{dir}
		for name := range j.index.Names(dir + "/worktrees") {
			workTrees = append(workTrees, dir+"/worktrees/"+name)
		}
		for _, at := range workTrees {
			head := at + "/HEAD"
			ref, attached := strings.CutPrefix(string(j.root.Head(head, maxHead)), "ref: ")
			branch := dir + "/" + strings.TrimSpace(ref)
			if !attached {
				branch = head
			}
			switch {
			case whole:
				names = append(names, head)
			case at == own, at == dir && !tree.Within(dir, own), wrote.has(at + "/index"), wrote.has(branch):
				names = append(names, head, branch)
			}
		}
		for _, name := range names {
			add(name, j.index.Get(name))
			for name, e := range j.index.Beneath(name) {
				add(name, e)
			}
		}
	}
	slices.Sort(lines)
	return shortHash(strings.Join(lines, "\n"))
}

func removesObject(d tree.Delta) bool {
	return d.Before.Skip == tree.Object && !d.Before.SameContent(d.After)
}

func (j *Journal) pruningFile(gitDir string) string { return j.path("prunings", shortHash(gitDir)) }

func shortHash(s string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(s))) }

// notePruning notes that the user has removed objects, after which older refs may lead nowhere.
func (j *Journal) notePruning(removals []edit) (err error) {
	for _, dir := range gitDirs(removals) {
		now := strconv.AppendInt(nil, time.Now().UnixNano(), 10)
		err = cmp.Or(err, os.MkdirAll(j.path("prunings"), 0o700),
			atomicfile.Write(j.pruningFile(dir), now, atomicfile.Options{}))
	}
	return j.failed(err)
}

// pruned reports whether the user, or a call that is not undone, has removed objects since the target began.
func (p *plan) pruned(gitDir string) bool {
	began := max(p.target.Time.UnixNano(), p.target.Synced)
	text, _ := os.ReadFile(p.pruningFile(gitDir)) // most have none
	byUser, _ := strconv.ParseInt(string(text), 10, 64)
	return byUser > began || slices.ContainsFunc(slices.Concat(p.later, p.pending), func(r *record) bool {
		return slices.ContainsFunc(r.Edits, func(e edit) bool {
			return e.At > began && removesObject(e.Delta) && tree.GitDir(string(e.Path)) == gitDir
		})
	})
}

// revertGit plans for git's files, and finds out whether git has moved on. If
// reverting them could then damage the repository, they are left even by force.
func (p *plan) revertGit() {
	if len(p.parts.git) == 0 {
		return
	}
	dirs, unsafe := gitDirs(p.target.Edits), false
	for _, d := range p.parts.git {
		name := string(d.Path)
		p.groups[name] = gitGroup
		_, ours := p.parts.all[name+".lock"]
		locked := !ours && p.now(name+".lock").Kind != tree.Absent
		unsafe = unsafe || p.conflicts[name] || p.partial[name] == toUserEdit || locked
		delete(p.conflicts, name)
	}
	unsafe = unsafe || slices.ContainsFunc(dirs, p.pruned)
	p.gitMoved = unsafe || !p.resumed && !p.overlapsInGit &&
		p.refsDigest(p.target, false) != p.target.Refs && p.refsDigest(p.target, true) != p.target.Refs
	for _, dir := range dirs {
		if p.parts.cameOrWent(dir) {
			p.groups[dir], unsafe = gitGroup, unsafe || p.gitMoved
		}
		unsafe = unsafe || slices.Contains(p.parts.lost, tree.Text(dir))
	}
	p.leftGroups[gitGroup] = unsafe
}

// restoreGitDir brings back what r removed of the root's repository without approval,
// if that is more than git itself ever removes. It overwrites nothing.
func (j *Journal) restoreGitDir(r *record) error {
	if r.Paths != nil || r.RemovesRepository || !slices.Contains(gitDirs(r.Edits), ".git") {
		return nil
	}
	part := j.lostFromGitDir(r)
	if part == "" {
		return nil
	}
	if err := j.update(r); err != nil { // a kill must not lose what it removed
		return err
	}
	removed := map[string]tree.Entry{}
	for _, other := range j.pending {
		if other != r && (r.Watched || other.Watched) { // without notices, one removal may be spread over several calls
			continue
		}
		j.attachSaved(other)
		for _, d := range runs(other.Edits) {
			if d.After.Kind == tree.Absent && tree.Within(part, string(d.Path)) {
				removed[string(d.Path)] = d.Before
			}
		}
	}
	p := j.newPlan(r)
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
	_, err := p.restore(r.ID).Run()
	if err == nil {
		r.RestoredGitDir = part
	}
	again := syncOptions{partial: true, only: []string{part}, restored: part}
	err = errors.Join(err, j.sync(context.Background(), again))
	for _, other := range j.pending { // what is back is no longer a part of any change
		other.Edits = slices.DeleteFunc(other.Edits, func(e edit) bool {
			_, wanted := p.want[string(e.Path)]
			return wanted && e.After.Kind == tree.Absent && p.now(string(e.Path)).Kind != tree.Absent
		})
		err = errors.Join(err, j.update(other))
	}
	r.Refs = j.refsDigest(r, false)
	return err
}

// lostFromGitDir returns the smallest directory that r has damaged, or "". Restoring
// more could set a branch back, with a loose ref that has been packed since.
func (j *Journal) lostFromGitDir(r *record) string {
	all := byPath(runs(r.Edits))
	gone := func(name string) bool {
		return all[name].Before.Kind != tree.Absent && j.index.Get(name).Kind == tree.Absent
	}
	// emptied reports whether r has removed the last file with a suffix beneath dir.
	emptied := func(dir, suffix string) (removed bool) {
		for name, d := range all {
			removed = removed || removesObject(d) && tree.Within(dir, name) && strings.HasSuffix(name, suffix)
		}
		return removed && !j.holds(dir, func(name string, e tree.Entry) bool {
			return e.Skip == tree.Object && strings.HasSuffix(name, suffix)
		})
	}
	refs, objects := gone(".git/refs"), gone(".git/objects") || gone(".git/objects/pack")
	if !objects && (emptied(".git/objects/pack", ".pack") || emptied(".git/objects", "")) {
		// Git may prune them all if no ref is left, or if it borrows from another repository.
		const header = 50 // packed-refs is no longer than this when it lists nothing
		objects = j.index.Get(".git/objects/info/alternates").Kind == tree.Absent &&
			(j.index.Get(".git/packed-refs").Size > header ||
				j.holds(".git/refs", func(_ string, e tree.Entry) bool { return e.Kind == tree.File }))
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

func (j *Journal) holds(dir string, match func(string, tree.Entry) bool) bool {
	for name, e := range j.index.Beneath(dir) {
		if match(name, e) {
			return true
		}
	}
	return false
}
