package intercept

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/workspace"
)

// Restrict adds the Landlock layer that d describes to the calling thread, after [Thread].
// It needs Linux 5.19, before which a signal could make the listener repeat a change.
func (d Delegation) Restrict() error {
	if d.Guarded == nil || d.Voluntary {
		return nil
	}
	var changes landlock.AccessFSSet = ll.AccessFSWriteFile | ll.AccessFSRemoveFile | ll.AccessFSRemoveDir |
		ll.AccessFSMakeReg | ll.AccessFSMakeDir | ll.AccessFSMakeSym | ll.AccessFSMakeFifo | ll.AccessFSRefer
	if abi, _ := ll.LandlockGetABIVersion(); abi >= 3 {
		changes |= ll.AccessFSTruncate
	}
	return Landlock(landlock.Config{HandledAccessFS: changes}, Grants{changes: append([]string{"/dev"}, d.Free...)})
}

// Grants lists paths by the rights on them.
type Grants map[landlock.AccessFSSet][]string

// Landlock adds a layer to the calling thread. Of each grant it takes the rights that config
// handles and the file can have. What cannot be reached needs no grant, and is skipped.
func Landlock(config landlock.Config, grants Grants) error {
	const onFiles = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSIoctlDev |
		ll.AccessFSExecute | ll.AccessFSResolveUnix
	var rules []landlock.Rule
	for access, paths := range grants {
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				rules = append(rules, landlock.PathAccess(access&config.HandledAccessFS, path).IgnoreIfMissing())
			} else if err == nil {
				rules = append(rules, landlock.PathAccess(access&config.HandledAccessFS&onFiles, path).IgnoreIfMissing())
			}
		}
	}
	fd, flags, err := config.NewRulesetFD(rules...)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	return ll.LandlockRestrictSelf(fd, flags)
}

// guards leaves out what would mean something else to this process, as /dev/tty does.
func (d Delegation) guards(path string) bool {
	return workspace.WithinAny(d.Guarded, path) && !workspace.WithinAny(d.Free, path) &&
		!workspace.WithinAny([]string{"/dev", "/proc", "/sys"}, path)
}

// grantsEntry reports whether the tree may add and remove the entry at name.
func (d Delegation) grantsEntry(name string) bool {
	return workspace.WithinAny(d.Guarded, path.Dir(name)) || workspace.WithinAny(d.Free, path.Dir(name))
}

// changing is held to write from the check of a rename or link until it is made, and to read
// while any other change is. So no other tree can alter what is moved in between.
var changing sync.RWMutex

// errStale means that a file came or was replaced after the check, which must be repeated.
var errStale = errors.New("the file has changed")

// done returns the answer to a call that was made here with the result err.
func done(err error) error { return cmp.Or(err, SkipCall) }

// perform makes a change that the Delegation keeps the caller from making. It leaves to the
// kernel every other call, and those that are bound to fail, so that they get its own error.
func (s *server) perform(c *Call, r *request) error {
	if r.unnamed() && r.Path == "/tmp" && s.Delegation.Temp != "" {
		r.Path = s.Delegation.Temp
		return s.create(c, r)
	}
	if r.Op == Read || r.Op > Remove || r.to.name == "" ||
		!s.Delegation.guards(r.Path) && (!r.moves() || !s.Delegation.guards(r.From)) {
		return nil
	}
	if err := cmp.Or(r.from.broken, r.to.broken); err != nil && (r.Op != Write || !namesDirectory(r.to.name)) {
		return err // by the time the kernel looked, the directory might exist, and Landlock would refuse
	}
	if !r.moves() {
		changing.RLock()
		defer changing.RUnlock()
	}
	switch creates := r.Creates() && r.to.unlinked == ""; {
	case r.changesEntry():
		return s.changeEntry(r)
	case r.Op == Truncate:
		return s.withFile(&r.to, func(fd int) error { return done(unix.Truncate(ownLink(fd), int64(r.number))) })
	case r.escapes(), !r.unnamed() && (r.Flags&unix.O_DIRECTORY != 0 || namesDirectory(r.to.name)):
		return nil
	case creates && !s.Delegation.grantsEntry(r.Path): // a grant of something missing gives nothing
		return nil
	case creates, r.unnamed():
		return s.create(c, r)
	case r.Flags&exclusive == exclusive:
		return unix.EEXIST
	}
	return s.withFile(&r.to, func(fd int) error { return reopen(c, fd, r.Flags&^unix.O_NOFOLLOW) })
}

func namesDirectory(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, "."), "/") }

// escapes reports whether r may break a limit that openat2 set on the way to its path.
func (r *request) escapes() bool {
	name := r.to.name
	return r.resolveFlags&^unix.RESOLVE_IN_ROOT != 0 && (!strings.HasSuffix(r.Path, path.Join("/", name)) ||
		r.resolveFlags&unix.RESOLVE_BENEATH != 0 && !filepath.IsLocal(name))
}

func ownLink(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func pathOf(fd int) string {
	path, _ := os.Readlink(ownLink(fd))
	return path
}

// withFile passes use an O_PATH descriptor of the file that was checked.
func (s *server) withFile(t *target, use func(fd int) error) (err error) {
	var fd int
	if t.unlinked != "" {
		fd, err = unix.Open(t.unlinked, unix.O_PATH|unix.O_CLOEXEC, 0)
	} else {
		fd, err = s.view.open(t.path, unix.O_PATH, 0)
	}
	if t.exists && errors.Is(err, unix.ENOENT) {
		return errStale
	} else if err != nil {
		return err
	}
	defer closeFD(fd)
	var stat unix.Stat_t
	switch err := unix.Fstat(fd, &stat); {
	case err != nil, t.unlinked != "" && (stat.Nlink > 0 || pathOf(fd) != t.path), servesOpener(fd, &stat):
		return unix.EACCES
	case t.unlinked == "" && stat.Ino != t.stat.Ino:
		return errStale
	}
	return use(fd)
}

// servesOpener reports whether a file gives what its opener may have, as a device or a file
// of a mounted /proc does. Through one, the caller would get this process's terminal or rights.
func servesOpener(fd int, stat *unix.Stat_t) bool {
	var fs unix.Statfs_t
	return isDevice(stat.Mode) || stat.Size == 0 && unix.Fstatfs(fd, &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
}

func isDevice(mode uint32) bool { return fileTypes[mode&unix.S_IFMT]&os.ModeDevice != 0 }

// create answers an open that makes a file.
func (s *server) create(c *Call, r *request) error {
	const known = 0o37777703 // open ignores other flags, and openat2 refuses them
	flags := r.Flags & known
	if !r.unnamed() {
		flags |= exclusive
	}
	mode, lost := s.modeFor(r)
	fd, err := s.view.open(r.Path, flags, mode)
	if errors.Is(err, unix.EEXIST) && r.Flags&unix.O_EXCL == 0 {
		return errStale
	} else if err != nil {
		return err
	}
	addMode(fd, lost)
	return c.handOver(fd, flags)
}

// reopen answers an open of the existing file at the O_PATH descriptor file. One that has
// to wait, for the reader of a fifo or for a lease, does so in the background.
func reopen(c *Call, file, flags int) error {
	err := giveReopened(c, file, flags)
	if !errors.Is(err, errWouldWait) {
		return err
	}
	kept, err := unix.FcntlInt(uintptr(file), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return c.detach(func(c *Call) {
		go func() {
			defer closeFD(kept)
			// An open that blocks could not be ended if the caller were killed.
			err := errWouldWait
			for pause := time.Millisecond; errors.Is(err, errWouldWait) && c.Check() == nil; pause += pause / 4 {
				pause = min(pause, 50*time.Millisecond)
				time.Sleep(pause)
				err = giveReopened(c, kept, flags)
			}
			c.Answer(err)
		}()
	})
}

var errWouldWait = errors.New("the open would wait")

func giveReopened(c *Call, file, flags int) error {
	fd, err := unix.Open(ownLink(file), flags|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		var stat unix.Stat_t
		isFifo := unix.Fstat(file, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFIFO
		if flags&unix.O_NONBLOCK == 0 && (errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ENXIO) && isFifo) {
			return errWouldWait
		}
		return err
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags) // the open has accepted them
	return c.handOver(fd, flags)
}

// changeEntry answers a call that adds, moves or removes an entry of a directory.
func (s *server) changeEntry(r *request) error {
	return s.withEntry(r, &r.to, func(dir int, name string) error {
		switch r.Op {
		case Remove:
			return done(unix.Unlinkat(dir, name, int(r.at)))
		case Symlink:
			return done(unix.Symlinkat(r.From, dir, name))
		case Rename:
			return s.withEntry(r, &r.from, func(fromDir int, fromName string) error {
				return done(unix.Renameat2(fromDir, fromName, dir, name, uint(r.Flags)))
			})
		case Link:
			return s.link(r, dir, name)
		}
		mode, lost := s.modeFor(r)
		var err error
		switch kind := uint32(r.number) & unix.S_IFMT; {
		case r.Op == Mkdir:
			err = unix.Mkdirat(dir, name, mode)
		case isDevice(kind):
			err = unix.EPERM
		default:
			err = unix.Mknodat(dir, name, kind|mode, 0)
		}
		if err == nil && lost != 0 {
			if fd, err := s.view.open(r.Path, unix.O_PATH, 0); err == nil {
				addMode(fd, lost)
				closeFD(fd)
			}
		}
		return done(err)
	})
}

func (s *server) link(r *request, dir int, name string) error {
	switch {
	case r.from.exists && !s.Delegation.grantsEntry(r.From):
		return unix.EXDEV // as Landlock answers, on which programs copy
	case r.from.unlinked != "" && s.Delegation.grantsEntry(r.From), r.from.name == "" && r.from.exists:
		return s.withFile(&r.from, func(fd int) error {
			return done(unix.Linkat(unix.AT_FDCWD, ownLink(fd), dir, name, unix.AT_SYMLINK_FOLLOW))
		})
	}
	return s.withEntry(r, &r.from, func(fromDir int, fromName string) error {
		return done(unix.Linkat(fromDir, fromName, dir, name, 0))
	})
}

// withEntry passes use the directory of t, and its name there.
func (s *server) withEntry(r *request, t *target, use func(dir int, name string) error) error {
	if last := path.Base(t.name); last == "." || last == ".." || !s.Delegation.grantsEntry(t.path) {
		return nil
	}
	dir, err := s.view.open(path.Dir(t.path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer closeFD(dir)
	if (r.Op == Rename || r.Op == Remove) && s.isFixed(dir, t.path) {
		return unix.EBUSY
	}
	return use(dir, path.Base(t.path)+t.slash)
}

// isFixed reports whether an entry must stay where it is: a Free directory would take its rights
// along, and the kernel guards only the mount points of this process's own namespace.
func (s *server) isFixed(dir int, resolved string) bool {
	var stat unix.Statx_t
	_ = unix.Statx(dir, path.Base(resolved), unix.AT_SYMLINK_NOFOLLOW|unix.AT_STATX_DONT_SYNC, 0, &stat) // if it exists
	return stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 ||
		slices.ContainsFunc(s.Delegation.Free, func(free string) bool { return workspace.Within(resolved, free) })
}

// modeFor returns the mode with which to create a file for r, and the bits of it that this
// process's umask will drop. Where the umasks agree, a default ACL takes their place as usual.
func (s *server) modeFor(r *request) (mode, lost uint32) {
	umask, known := s.umasks[r.PID]
	if !known {
		// Another value may be one that a umask call is about to replace.
		if umask = r.umask(); s.lastUmask == nil || umask == *s.lastUmask {
			s.umasks[r.PID] = umask
		}
	}
	if mode = uint32(r.number) & 0o7777; umask == ownUmask() {
		return mode, 0
	}
	return mode &^ umask, mode &^ umask & ownUmask()
}

func (p Process) umask() uint32 {
	umask, _ := strconv.ParseUint(append(p.Status("Umask"), "77")[0], 8, 32)
	return uint32(umask)
}

var ownUmask = sync.OnceValue(func() uint32 { return Process{os.Getpid()}.umask() })

func addMode(fd int, bits uint32) {
	if stat := new(unix.Stat_t); bits != 0 && unix.Fstat(fd, stat) == nil {
		_ = unix.Chmod(ownLink(fd), stat.Mode&0o7777|bits) // some file systems have no modes
	}
}
