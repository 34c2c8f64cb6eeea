package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/tree"
)

// No change lists git's work, but no tier can keep a program from removing the
// root's repository. So the store holds a backup of it, as the last call found it.
const (
	gitDir    = ".git"
	backupDir = "repository"
)

var errBackupTooLarge = errors.New("its files cannot be linked from state_dir, and copies would take over an eighth of shell.journal.max_size")

// keepGitBackup brings the backup up to date before r, which is not yet pending. There
// is none while a call may remove the repository. If one is due and cannot be
// made, the error says why.
func (s *store) keepGitBackup(r *record) error {
	mayRemove := func(r *record) bool { return r.RemovesRepository }
	if mayRemove(r) || slices.ContainsFunc(s.pending, mayRemove) || s.rules.Exclude.Match(gitDir) {
		s.dropGitBackup()
		return nil
	}
	running := slices.ContainsFunc(s.pending, func(r *record) bool { return r.Paths == nil })
	needed := func() bool { return running && (s.lost() != "" || s.replaced()) }
	if needed() {
		return nil
	}
	err := s.updateGitBackup(running)
	if err == nil || needed() { // it may have gone just now
		return nil
	}
	s.dropGitBackup()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// updateGitBackup returns [fs.ErrNotExist] if the root has no repository of its own.
func (s *store) updateGitBackup(running bool) error {
	switch {
	case s.index.Get(gitDir).Kind != tree.Dir:
		return fs.ErrNotExist
	case time.Now().Before(s.backupRetry):
		return errBackupTooLarge
	}
	backup := tree.Replica{From: s.repository(), To: s.backup(), Update: true, MaxCopy: s.config.MaxSize / 8}
	if running {
		backup.Keep = s.indispensable()
	}
	err := backup.Run()
	if errors.Is(err, tree.ErrBytes) {
		s.backupRetry = time.Now().Add(10 * time.Minute)
		return errBackupTooLarge
	}
	return err
}

// indispensable returns a test for the paths that must stay in the backup although
// the repository lacks them, as a running call may be halfway through removing it.
// Objects go after a repack, or the backup would grow for as long as a job runs.
func (s *store) indispensable() func(path string) bool {
	repacked := s.repository().Join("objects/pack").Any(func(name string, _ tree.Entry) bool {
		return strings.HasSuffix(name, ".pack") && !s.backup().Join("objects/pack/"+name).Exists()
	})
	return func(path string) bool {
		return slices.Contains([]string{"HEAD", "index", "logs", "modules", "objects", "packed-refs", "refs", "reftable"}, path) ||
			!repacked && strings.Contains("/"+path, "/objects/")
	}
}

func (s *store) dropGitBackup() { _ = os.RemoveAll(s.path(backupDir)) }

func (s *store) backup() tree.Place { return tree.Place{Root: s.dir, Path: backupDir} }

func (s *store) repository() tree.Place { return tree.Place{Root: s.config.Root, Path: gitDir} }

// holdRepository makes sure that replaced sees a new repository, until release is called.
func (s *store) holdRepository() (release func()) {
	objects, refs := s.repository().Join("objects").Hold(), s.repository().Join("refs").Hold()
	return func() { objects(); refs() }
}

// lost returns the directory that has lost what git itself never removes, or "". It
// is the smallest such directory, since the rest of the backup may be out of date: an
// old loose ref would set back a branch that has been packed since.
func (s *store) lost() string {
	lacks := func(path string, has func(tree.Place) bool) bool {
		return has(s.backup().Join(path)) && !has(s.repository().Join(path))
	}
	refs := lacks("refs", tree.Place.Exists)
	objects := lacks("objects", tree.Place.Exists) ||
		(lacks("objects/pack", holdsPack) || lacks("objects", holdsFile)) && !mayBePruned(s.repository())
	switch {
	case lacks("HEAD", tree.Place.Exists), refs && objects:
		return gitDir
	case refs:
		return gitDir + "/refs"
	case objects:
		return gitDir + "/objects"
	}
	return ""
}

// mayBePruned reports whether git itself may have removed a repository's last
// pack or object: no ref is left to need them, or they can be borrowed from another.
func mayBePruned(repository tree.Place) bool {
	const header = 50 // packed-refs is no longer than this when it lists nothing
	hasRefs := holdsFile(repository.Join("refs")) ||
		repository.Join("packed-refs").Any(func(_ string, e tree.Entry) bool { return e.Size > header })
	return repository.Join("objects/pack").Exists() && (!hasRefs || repository.Join("objects/info/alternates").Exists())
}

func holdsFile(p tree.Place) bool { return p.Any(func(string, tree.Entry) bool { return true }) }

func holdsPack(p tree.Place) bool {
	return p.Any(func(name string, _ tree.Entry) bool { return strings.HasSuffix(name, ".pack") })
}

// replaced reports whether a running call has seen another repository take the
// place of the one that the backup is of.
func (s *store) replaced() bool {
	return s.backup().Exists() && slices.ContainsFunc(s.pending, func(r *record) bool {
		known := r.byPath()
		isOther := func(path string) bool {
			was, now := known[path].Before, s.index.Get(path)
			return was.Kind == tree.Dir && now.Kind == tree.Dir && was.Inode != now.Inode
		}
		return isOther(gitDir+"/objects") && isOther(gitDir+"/refs")
	})
}

// restoreGitDir brings back from the backup what the repository has lost, on r's account.
// It overwrites nothing: beside a new repository, the old one gets a directory of its own.
func (s *store) restoreGitDir(r *record) error {
	aside := gitDir + "/before-" + r.ID
	switch {
	case r.Paths != nil || !s.backup().Exists():
		return nil
	case r.RestoredGitDir != "": // an attempt was cut short
	case s.replaced():
		r.RestoredGitDir = aside
	default:
		if r.RestoredGitDir = s.lost(); r.RestoredGitDir == "" {
			return nil
		}
	}
	_, _ = s.write("pending", r) // for a kill; a full disk is no reason not to try
	back := tree.Replica{From: s.backup(), To: tree.Place{Root: s.config.Root, Path: r.RestoredGitDir}, DirsLike: s.index.Get(gitDir)}
	if part, ok := strings.CutPrefix(r.RestoredGitDir, gitDir+"/"); ok && r.RestoredGitDir != aside {
		back.From = back.From.Join(part)
	}
	for _, other := range s.pending {
		if was := other.byPath()[gitDir].Before; was.Kind == tree.Dir {
			back.DirsLike = was
		}
	}
	if err := back.Run(); err != nil {
		r.RestoredGitDir = ""
		return fmt.Errorf("putting back the repository: %w; until the next call that writes, %s has a copy of it", err, s.path(backupDir))
	}
	return nil
}

// missesFromRepository returns a test for whether a delta is to a path of the root's
// repository that r saw go. To a later call, a restored hook would look like a new one.
func (r *record) missesFromRepository() func(tree.Delta) bool {
	known := r.byPath()
	return func(d tree.Delta) bool {
		seen, ok := known[string(d.Path)]
		return ok && seen.After.Kind == tree.Absent && inRepository(d)
	}
}

func inRepository(d tree.Delta) bool { return strings.HasPrefix(string(d.Path)+"/", gitDir+"/") }

// isHistory reports whether a delta is to the root's repository, apart from its
// hooks and config.
func isHistory(d tree.Delta) bool {
	return inRepository(d) && (d.Before.Skip == tree.Git || d.After.Skip == tree.Git)
}
