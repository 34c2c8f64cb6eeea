package intercept

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/seccomp"
)

// A fileCall describes a system call. Each letter of args names one argument:
//
//	d, p  the descriptor and the path of the file acted on
//	D, P  those of the source of a rename or link
//	t     the text of a symlink
//	o, h  the flags of open, and a pointer to the open_how of openat2
//	a, r  AT_ flags, and the flags of renameat2
//	n     a mode or a length
//	R     none: the call removes a directory
//	-     one that does not matter
type fileCall struct {
	op     Op
	args   string
	follow bool // it follows a symlink at the end of p
}

var fileCalls = withOlderCalls(map[int]fileCall{
	unix.SYS_OPENAT:     {Read, "dpon", true},
	unix.SYS_OPENAT2:    {Read, "dph", true},
	unix.SYS_TRUNCATE:   {Truncate, "pn", true},
	unix.SYS_MKDIRAT:    {Mkdir, "dpn", false},
	unix.SYS_MKNODAT:    {Mknod, "dpn", false},
	unix.SYS_SYMLINKAT:  {Symlink, "tdp", false},
	unix.SYS_LINKAT:     {Link, "DPdpa", false},
	unix.SYS_RENAMEAT2:  {Rename, "DPdpr", false},
	unix.SYS_UNLINKAT:   {Remove, "dpa", false},
	unix.SYS_FCHMOD:     {Chmod, "d", false},
	unix.SYS_FCHMODAT:   {Chmod, "dp", true},
	unix.SYS_FCHMODAT2:  {Chmod, "dp-a", true},
	unix.SYS_FCHOWNAT:   {Chmod, "dp--a", true},
	unix.SYS_UTIMENSAT:  {Chmod, "dp-a", true},
	unix.SYS_SETXATTR:   {Chmod, "p", true},
	unix.SYS_LSETXATTR:  {Chmod, "p", false},
	unix.SYS_FSETXATTR:  {Chmod, "d", false},
	unix.SYS_SETXATTRAT: {Chmod, "dpa", true},
})

// withOlderCalls adds the calls that only some architectures have.
func withOlderCalls(calls map[int]fileCall) map[int]fileCall {
	maps.Copy(calls, olderCalls)
	return calls
}

const notify = seccomp.Action(unix.SECCOMP_RET_USER_NOTIF)

type cases = map[uint32]seccomp.Action

func fileRules(scope Scope) []seccomp.Rule {
	unsupported := seccomp.Errno(unix.ENOSYS)
	rules := []seccomp.Rule{
		{Call: unix.SYS_CHROOT, Action: notify},
		{Call: unix.SYS_UMASK, Action: notify},
		// These reach a file with no path that could be checked. Programs do without them.
		{Call: unix.SYS_IO_URING_SETUP, Action: unsupported},
		{Call: unix.SYS_OPEN_BY_HANDLE_AT, Action: unsupported},
		{Call: unix.SYS_OPEN_TREE, Action: unsupported},
		{Call: unix.SYS_OPEN_TREE_ATTR, Action: unsupported},
		// A process that made its memory private could open no file at all, so that is ignored.
		{
			Call: unix.SYS_PRCTL, Action: seccomp.Allow,
			Cases: cases{unix.PR_SET_DUMPABLE: seccomp.Errno(0)},
		},
	}
	for _, number := range slices.Sorted(maps.Keys(fileCalls)) {
		rule := seccomp.Rule{Call: uint32(number), Action: notify}
		if i := strings.IndexByte(fileCalls[number].args, 'o'); i >= 0 {
			rule = openRule(uint32(number), uint32(i), scope)
		} else if number == unix.SYS_UTIMENSAT {
			// With no path it is futimens, which unpackers call for every file.
			rule.Arg, rule.Cases = 1, cases{0: seccomp.Allow}
		}
		rules = append(rules, rule)
	}
	if scope == Copies && statCalls != nil {
		rules = append(rules, seccomp.Rule{Call: uint32(statCalls[0]), Action: notify}, seccomp.Rule{
			Call: uint32(statCalls[1]), Arg: 3, Cases: cases{unix.AT_EMPTY_PATH: notify}, Action: seccomp.Allow,
		})
	}
	return rules
}

// writeFlags make an open a Write.
const writeFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC

// openRule lets through, by its flags in argument arg, an open that is out of scope.
func openRule(call, arg uint32, scope Scope) seccomp.Rule {
	rule := seccomp.Rule{Call: call, Arg: arg, Mask: writeFlags, Action: notify, Cases: cases{0: seccomp.Allow}}
	if scope >= Reads {
		rule.Mask |= unix.O_PATH | unix.O_DIRECTORY
		rule.Cases = cases{unix.O_PATH: seccomp.Allow, unix.O_PATH | unix.O_DIRECTORY: seccomp.Allow}
	}
	if scope == Reads || scope == Copies {
		rule.Cases[unix.O_DIRECTORY] = seccomp.Allow
	}
	return rule
}

// A request is a file call with its arguments read.
type request struct {
	File
	to, from     target
	at           uint64 // AT_ flags
	number       uint64 // a mode or a length
	resolveFlags uint64 // of openat2
}

// unnamed reports whether r opens a new file with no name, in the directory at its path.
func (r *request) unnamed() bool { return r.Op == Write && r.Flags&unix.O_TMPFILE == unix.O_TMPFILE }

func (s *server) decideFile(c *Call, call fileCall) error {
	if s.Delegation.Guarded != nil && (call.op == Rename || call.op == Link) {
		changing.Lock()
		defer changing.Unlock()
	}
	r := new(request) // it stays on the stack
	r.read(c, call, &s.memory)
	err := s.memory.err
	switch {
	case err != nil:
	case call.op == Read && r.Flags&unix.O_PATH != 0,
		r.Op == List && c.Number == unix.SYS_OPENAT2, // which comes in every scope
		r.Op == Read && s.Ignore != nil && !s.view.chrooted && !r.to.inRoot && s.Ignore(r.to.name, r.to.follow):
		return nil
	default:
		if err = r.resolve(&s.view); err == nil && r.Path == "" {
			return nil
		}
	}
	if err := c.check(err); err != nil {
		return err
	}
	if err != nil {
		return s.File(&File{Process: c.Process, Err: err})
	}
	if !r.unnamed() {
		err = s.File(new(r.File))
	}
	if text, ok := errors.AsType[OpenText](err); ok {
		return s.giveStandIn(c, r, []byte(text))
	} else if err != nil {
		return err
	}
	return s.perform(c, r)
}

func (r *request) read(c *Call, call fileCall, m *memory) {
	r.Process, r.Op = c.Process, call.op
	to, from := &r.to, &r.from
	if to.dirFD, from.dirFD = unix.AT_FDCWD, unix.AT_FDCWD; call.op == Write { // creat
		r.Flags = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	}
	for i, letter := range call.args {
		switch arg := c.Args[i]; letter {
		case 'd':
			to.dirFD = int32(arg)
		case 'p':
			to.name = m.text(arg)
		case 'D':
			from.dirFD = int32(arg)
		case 'P':
			from.name = m.text(arg)
		case 't':
			r.From = m.text(arg)
		case 'o', 'r':
			r.Flags = int(uint32(arg))
		case 'h':
			r.Flags, r.number, r.resolveFlags = int(m.word(arg)), m.word(arg+wordSize), m.word(arg+2*wordSize)
		case 'a':
			r.at = uint64(uint32(arg))
		case 'n':
			r.number = arg
		case 'R':
			r.at = unix.AT_REMOVEDIR
		}
	}
	from.follow, to.follow = r.at&unix.AT_SYMLINK_FOLLOW != 0, call.follow && r.at&unix.AT_SYMLINK_NOFOLLOW == 0
	if to.inRoot = r.resolveFlags&unix.RESOLVE_IN_ROOT != 0; call.op == Read {
		to.follow = r.Flags&unix.O_NOFOLLOW == 0 && r.Flags&exclusive != exclusive
		if r.Flags&writeFlags != 0 {
			r.Op = Write
		} else if r.Flags&unix.O_DIRECTORY != 0 {
			r.Op = List
		}
	}
}

const exclusive = unix.O_CREAT | unix.O_EXCL

// moves reports whether r has a source.
func (r *request) moves() bool { return r.Op == Rename || r.Op == Link }

// changesEntry reports whether r acts on a directory's entry, and not on the file that it names.
func (r *request) changesEntry() bool { return Mkdir <= r.Op && r.Op <= Remove }

func (r *request) resolve(v *view) error {
	resolve := func(t *target) error {
		if trimmed := strings.TrimRight(t.name, "/"); r.changesEntry() && trimmed != "" {
			t.name, t.slash = trimmed, t.name[len(trimmed):] // there a final slash follows no symlink
		}
		return v.resolve(r.Process, t)
	}
	err := resolve(&r.to)
	if r.Path, r.Exists = r.to.path, r.to.exists; r.Exists {
		r.Type, r.Links = fileTypes[r.to.stat.Mode&unix.S_IFMT], int(r.to.stat.Nlink)
	} else if r.Op == Read && r.to.unlinked != "" { // what was hidden stays so once it is replaced
		r.Path, r.Exists = strings.TrimSuffix(r.Path, deleted), true
	}
	if err == nil && r.moves() {
		err = resolve(&r.from)
		r.From = r.from.path
	}
	return err
}

var fileTypes = map[uint32]fs.FileMode{
	unix.S_IFDIR: fs.ModeDir, unix.S_IFLNK: fs.ModeSymlink, unix.S_IFIFO: fs.ModeNamedPipe,
	unix.S_IFSOCK: fs.ModeSocket, unix.S_IFBLK: fs.ModeDevice, unix.S_IFCHR: fs.ModeDevice | fs.ModeCharDevice,
}
