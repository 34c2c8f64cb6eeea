package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// onFile keeps the server from changing its code and protected names, and reports what
// the kernel is about to refuse.
func (s *server) onFile(f *intercept.File) error {
	switch {
	case f.Err != nil:
		return fs.ErrPermission
	case f.Op == intercept.Read || f.Op == intercept.List:
		return s.checkRead(f.Path, f.Op == intercept.List)
	case f.Op == intercept.Mkdir && f.Exists, strings.HasPrefix(f.Path, "/dev/"), strings.HasPrefix(f.Path, "/proc/"):
		return nil
	}
	paths := []string{f.Path}
	if f.Op == intercept.Rename || f.Op == intercept.Link {
		paths = append(paths, f.From)
	}
	for _, path := range paths {
		switch why := s.readOnly(f, path); {
		case why == "" && (workspace.WithinAny(s.spec.Write, path) || s.isTemp(path, true)):
			continue
		case strings.Contains(path, "/__pycache__"): // Python does without
		case why != "":
			s.deny("write "+path+", which is "+why, nil)
		default:
			s.reportWrite(f, path)
		}
		return fs.ErrPermission // Landlock alone would let a chmod pass
	}
	return nil
}

// readOnly says why f may not change path, whatever is granted, or returns "".
func (s *server) readOnly(f *intercept.File, path string) string {
	moves := f.Op == intercept.Rename || f.Op == intercept.Remove
	holds := func(inner string) bool {
		return workspace.Within(inner, path) || moves && workspace.Within(path, inner) && workspace.Exists(inner)
	}
	spans := func(tree string) bool { return s.spans(tree, filepath.Dir(path)) }
	switch {
	case slices.ContainsFunc(s.ours, holds):
		return "sinkguard's own"
	case s.launcher.installed(path), slices.ContainsFunc(s.code, holds),
		isCode(path) && slices.ContainsFunc(s.trees, spans), // a new file could be loaded too
		workspace.WithinAny(s.projects, path) && !workspace.WithinAny(s.inProjects, path):
		return "its own code; give it another place for its data"
	case s.isProtected(path):
		return protectedName
	case f.Op == intercept.Mkdir, f.Op == intercept.Write, f.Op == intercept.Chmod, f.Op == intercept.Remove:
	case workspace.WithinAny(s.data, path) && workspace.NamesBeneath(filepath.Base(path)) != nil:
		return protectedName // such as a link or another directory in the place of .git
	case f.Op == intercept.Rename && path == f.Path && s.bringsProtected(f.From, f.Path):
		return protectedName
	}
	return ""
}

const protectedName = "a protected name that tools run outside the sandbox"

func (s *server) isProtected(path string) bool {
	return slices.ContainsFunc(s.data, func(dir string) bool {
		rel, inside := workspace.Rel(filepath.Dir(dir), path)
		_, protected := workspace.UnitAt(filepath.Dir(dir), rel)
		return inside && protected && workspace.Within(dir, path) && !isProtectedItself(dir)
	})
}

// isProtectedItself reports whether the user has granted a protected path by name, such as ~/.claude.
func isProtectedItself(dir string) bool {
	_, protected := workspace.UnitAt("/", strings.TrimPrefix(dir, "/"))
	return protected
}

// bringsProtected reports whether renaming a directory would give a file in it a protected name
// that it does not have now.
func (s *server) bringsProtected(from, to string) (brings bool) {
	_ = filepath.WalkDir(from, func(path string, _ fs.DirEntry, err error) error {
		if os.IsPermission(err) || s.isProtected(to+path[len(from):]) && !s.isProtected(path) {
			brings = true
			return fs.SkipAll
		}
		return nil
	})
	return brings
}

// isTemp reports whether path is in the server's temp directory, or could be made there.
func (s *server) isTemp(path string, writing bool) bool {
	if s.spec.Tier != sandbox.Namespaces {
		return workspace.Within(s.spec.Temp, path)
	}
	top := sandbox.PrivateAncestor(path)
	if top == "" {
		return slices.Contains(sandbox.PrivateDirs, path)
	}
	// Where a grant or the working directory lies beneath top, the rest of top is empty and read-only.
	holdsGrant := func(granted string) bool { return sandbox.PrivateAncestor(granted) == top }
	own := filepath.Join(s.spec.Temp, filepath.Base(filepath.Dir(top)), filepath.Base(top))
	return !holdsGrant(s.spec.Dir) && !slices.ContainsFunc(s.readable, holdsGrant) &&
		(writing && path == top || workspace.Exists(own))
}

// checkRead reports a read that the kernel is about to refuse. It refuses those of StateDir
// itself, since Landlock would let that be listed beneath a directory that may be, and those of
// other tools' credentials, which would take too long to search for at the start.
func (s *server) checkRead(path string, listing bool) error {
	switch {
	case s.isToolsCredential(path) && !s.launcher.isDownloading():
		s.deny("read "+path, &approval.Grant{Read: []string{path}})
		return fs.ErrPermission
	case workspace.WithinAny(s.readable, path) && !workspace.Within(s.StateDir, path), strings.HasPrefix(path, "/dev/"):
	case s.isTemp(path, false), !workspace.Exists(path):
	case workspace.Within(s.StateDir, path):
		s.deny("read "+path+", which is sinkguard's own", nil)
		return fs.ErrPermission
	case listing && (workspace.WithinAny(s.spec.List, path) || slices.Contains(s.searched, path)):
	case s.launcher.isDownloading() && path == s.launcher.local: // it has a copy
	case strings.Contains(path, "/__pycache__/"): // Python does without
	default:
		s.deny("read "+path, &approval.Grant{Read: []string{path}})
	}
	return nil
}

// isToolsCredential reports whether path is a file of tokens in a toolchain, such as nvm's etc/npmrc.
func (s *server) isToolsCredential(path string) bool {
	return workspace.IsCredential(path) && workspace.WithinAny(s.tools, path) && !workspace.WithinAny(s.given, path)
}

// transient matches the name of a lock, or of a draft that is renamed into place.
var transient = text.LazyRegexp(`(?i).[.-](lock|lck|te?mp|part|new)([.-][\d.-]+|[.-]\w{6,})?$|~$`)

// reportWrite offers the narrowest grant that lets such a write through. Programs lock and replace
// a file by way of another beside it, so that is the directory, unless it is the home directory.
func (s *server) reportWrite(f *intercept.File, path string) {
	needs := filepath.Dir(path)
	switch beside := transient().MatchString(filepath.Base(path)) || f.Op == intercept.Rename; {
	case !workspace.Exists(needs) && f.Op != intercept.Mkdir:
		return // it fails anyway
	case beside && workspace.HoldsHome(needs):
		s.deny("add and remove files in "+needs+"; give it a directory of its own for its data", nil)
		return
	case beside:
	case f.Op == intercept.Mkdir:
		needs = path + "/"
	case workspace.HoldsHome(needs), workspace.Exists(path) && f.Op == intercept.Write:
		needs = path
	}
	s.deny("write "+path, &approval.Grant{Write: []string{needs}})
}
