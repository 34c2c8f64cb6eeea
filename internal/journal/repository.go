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
// root's repository. So the store holds a spare of it, as the last call found it.
const (
	gitDir   = ".git"
	spareDir = "repository"
)

var errSpareTooLarge = errors.New("its files cannot be linked from state_dir, and copies would take over an eighth of shell.journal.max_size")

// keepSpare brings the spare up to date before r, which is not yet pending. There
// is none while a call may remove the repository. If one is due and cannot be
// made, the error says why.
func (s *store) keepSpare(r *record) error {
	mayRemove := func(r *record) bool { return r.RemovesRepository }
	if mayRemove(r) || slices.ContainsFunc(s.pending, mayRemove) || s.rules.Exclude.Match(gitDir) {
		s.dropSpare()
		return nil
	}
	running := slices.ContainsFunc(s.pending, func(r *record) bool { return r.Paths == nil })
	needed := func() bool { return running && (s.lost() != "" || s.replaced()) }
	if needed() {
		return nil
	}
	err := s.updateSpare(running)
	if err == nil || needed() { // it may have gone just now
		return nil
	}
	s.dropSpare()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// updateSpare returns [fs.ErrNotExist] if the root has no repository of its own.
func (s *store) updateSpare(running bool) error {
	switch {
	case s.index.Get(gitDir).Kind != tree.Folder:
		return fs.ErrNotExist
	case time.Now().Before(s.spareRetry):
		return errSpareTooLarge
	}
	spare := tree.Replica{From: s.repository(), To: s.spare(), Update: true, MaxCopy: s.config.MaxSize / 8}
	if running {
		spare.Keep = s.indispensable()
	}
	err := spare.Run()
	if errors.Is(err, tree.ErrBytes) {
		s.spareRetry = time.Now().Add(10 * time.Minute)
		return errSpareTooLarge
	}
	return err
}

// indispensable returns a test for the paths that must stay in the spare although
// the repository lacks them, as a running call may be halfway through removing it.
// Objects go after a repack, or the spare would grow for as long as a job runs.
func (s *store) indispensable() func(path string) bool {
	repacked := s.repository().Join("objects/pack").Any(func(name string, _ tree.Entry) bool {
		return strings.HasSuffix(name, ".pack") && !s.spare().Join("objects/pack/"+name).Exists()
	})
	return func(path string) bool {
		return slices.Contains([]string{"HEAD", "index", "logs", "modules", "objects", "packed-refs", "refs", "reftable"}, path) ||
			!repacked && strings.Contains("/"+path, "/objects/")
	}
}

func (s *store) dropSpare() { _ = os.RemoveAll(s.path(spareDir)) }

func (s *store) spare() tree.Place { return tree.Place{Root: s.dir, Path: spareDir} }

func (s *store) repository() tree.Place { return tree.Place{Root: s.config.Root, Path: gitDir} }

// holdRepository makes sure that replaced sees a new repository, until release is called.
func (s *store) holdRepository() (release func()) {
	objects, refs := s.repository().Join("objects").Hold(), s.repository().Join("refs").Hold()
	return func() { objects(); refs() }
}

// lost returns the folder that has lost what git itself never removes, or "". It
// is the smallest such folder, since the rest of the spare may be out of date: an
// old loose ref would set back a branch that has been packed since.
func (s *store) lost() string {
	lacks := func(path string, has func(tree.Place) bool) bool {
		return has(s.spare().Join(path)) && !has(s.repository().Join(path))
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
// place of the one that the spare is of.
func (s *store) replaced() bool {
	return s.spare().Exists() && slices.ContainsFunc(s.pending, func(r *record) bool {
		known := r.byPath()
		isOther := func(path string) bool {
			was, now := known[path].Before, s.index.Get(path)
			return was.Kind == tree.Folder && now.Kind == tree.Folder && was.Inode != now.Inode
		}
		return isOther(gitDir+"/objects") && isOther(gitDir+"/refs")
	})
}

// rescue brings back from the spare what the repository has lost, on r's account.
// It overwrites nothing: beside a new repository, the old one gets a folder of its own.
func (s *store) rescue(r *record) error {
	aside := gitDir + "/before-" + r.ID
	switch {
	case r.Paths != nil || !s.spare().Exists():
		return nil
	case r.Rescued != "": // an attempt was cut short
	case s.replaced():
		r.Rescued = aside
	default:
		if r.Rescued = s.lost(); r.Rescued == "" {
			return nil
		}
	}
	_, _ = s.write("pending", r) // for a kill; a full disk is no reason not to try
	back := tree.Replica{From: s.spare(), To: tree.Place{Root: s.config.Root, Path: r.Rescued}, Folders: s.index.Get(gitDir)}
	if part, ok := strings.CutPrefix(r.Rescued, gitDir+"/"); ok && r.Rescued != aside {
		back.From = back.From.Join(part)
	}
	for _, other := range s.pending {
		if was := other.byPath()[gitDir].Before; was.Kind == tree.Folder {
			back.Folders = was
		}
	}
	if err := back.Run(); err != nil {
		r.Rescued = ""
		return fmt.Errorf("putting back the repository: %w; until the next call that writes, %s has a copy of it", err, s.path(spareDir))
	}
	return nil
}

// missesFromRepository returns a test for whether a delta is to a path of the root's
// repository that r saw go. To a later call, a rescued hook would look like a new one.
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
