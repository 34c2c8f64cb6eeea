package intercept

import (
	"io/fs"
	"maps"
	"slices"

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
//	-     one that does not matter
type fileCall struct {
	op     Op
	args   string
	follow bool // it follows a symlink at the end of p
}

var fileCalls = withOlderCalls(map[int32]fileCall{
	unix.SYS_OPENAT:     {Read, "dpo", true},
	unix.SYS_OPENAT2:    {Read, "dph", true},
	unix.SYS_TRUNCATE:   {Truncate, "p", true},
	unix.SYS_MKDIRAT:    {Mkdir, "dp", false},
	unix.SYS_MKNODAT:    {Mknod, "dp", false},
	unix.SYS_SYMLINKAT:  {Symlink, "tdp", false},
	unix.SYS_LINKAT:     {Link, "DPdpa", false},
	unix.SYS_RENAMEAT2:  {Rename, "DPdpr", false},
	unix.SYS_UNLINKAT:   {Remove, "dp", false},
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
func withOlderCalls(calls map[int32]fileCall) map[int32]fileCall {
	maps.Copy(calls, olderCalls)
	return calls
}

const notify = seccomp.Action(unix.SECCOMP_RET_USER_NOTIF)

func fileRules(scope Scope) []seccomp.Rule {
	unsupported := seccomp.Errno(unix.ENOSYS)
	rules := []seccomp.Rule{
		{Call: unix.SYS_CHROOT, Action: notify},
		// These reach a file with no path that could be checked. Programs do without them.
		{Call: unix.SYS_IO_URING_SETUP, Action: unsupported},
		{Call: unix.SYS_OPEN_BY_HANDLE_AT, Action: unsupported},
		{Call: unix.SYS_OPEN_TREE, Action: unsupported},
		{Call: unix.SYS_OPEN_TREE_ATTR, Action: unsupported},
		// A process that made its memory private could open no file at all, so that is ignored.
		{
			Call: unix.SYS_PRCTL, Action: seccomp.Allow,
			Cases: map[uint32]seccomp.Action{unix.PR_SET_DUMPABLE: seccomp.Errno(0)},
		},
	}
	for _, number := range slices.Sorted(maps.Keys(fileCalls)) {
		rule := seccomp.Rule{Call: uint32(number), Action: notify}
		if i := slices.Index([]byte(fileCalls[number].args), 'o'); i >= 0 {
			rule = openRule(uint32(number), uint32(i), scope)
		} else if number == unix.SYS_UTIMENSAT {
			// With no path it is futimens, which unpackers call for every file.
			rule.Arg, rule.Cases = 1, map[uint32]seccomp.Action{0: seccomp.Allow}
		}
		rules = append(rules, rule)
	}
	return rules
}

// writeFlags make an open a Write.
const writeFlags = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC

// openRule lets through, by its flags in argument arg, an open that is out of scope.
func openRule(call, arg uint32, scope Scope) seccomp.Rule {
	if scope == Changes {
		return seccomp.Rule{
			Call: call, Arg: arg, Mask: writeFlags, Action: notify, Cases: map[uint32]seccomp.Action{0: seccomp.Allow},
		}
	}
	if scope == Listings {
		return seccomp.Rule{Call: call, Arg: arg, Mask: unix.O_PATH, Cases: map[uint32]seccomp.Action{0: notify}, Action: seccomp.Allow}
	}
	// Before Linux 6.4, O_CREAT with O_DIRECTORY creates a regular file.
	return seccomp.Rule{
		Call: call, Arg: arg, Mask: unix.O_PATH | unix.O_DIRECTORY | unix.O_CREAT, Action: seccomp.Allow,
		Cases: map[uint32]seccomp.Action{0: notify, unix.O_CREAT: notify, unix.O_CREAT | unix.O_DIRECTORY: notify},
	}
}

// readFile decodes a call. It returns nil for one that concerns no file's content or name.
func readFile(n *notice, m *memory, v *view) *File {
	call := fileCalls[n.call]
	f := &File{Process: Process{int(n.pid)}, Op: call.op}
	to, from := lookup{dirFD: unix.AT_FDCWD, follow: call.follow}, lookup{dirFD: unix.AT_FDCWD}
	if call.op == Write { // creat
		f.Flags = unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC
	}
	var at uint64
	for i, letter := range call.args {
		switch arg := n.args[i]; letter {
		case 'd':
			to.dirFD = int32(arg)
		case 'p':
			to.name = m.text(arg)
		case 'D':
			from.dirFD = int32(arg)
		case 'P':
			from.name = m.text(arg)
		case 't':
			f.From = m.text(arg)
		case 'o', 'r':
			f.Flags = int(uint32(arg))
		case 'h':
			f.Flags, to.inRoot = int(m.word(arg)), m.word(arg+2*wordSize)&unix.RESOLVE_IN_ROOT != 0
		case 'a':
			at = arg
		}
	}
	from.follow, to.follow = at&unix.AT_SYMLINK_FOLLOW != 0, to.follow && at&unix.AT_SYMLINK_NOFOLLOW == 0
	if call.op == Read {
		const exclusive = unix.O_CREAT | unix.O_EXCL
		to.follow = f.Flags&unix.O_NOFOLLOW == 0 && f.Flags&exclusive != exclusive
		switch list := f.Flags&(unix.O_DIRECTORY|unix.O_CREAT) == unix.O_DIRECTORY; {
		case f.Flags&unix.O_PATH != 0, list && n.call == unix.SYS_OPENAT2: // which comes in every scope
			return nil
		case list:
			f.Op = List
		case f.Flags&writeFlags != 0:
			f.Op = Write
		}
	}
	err := m.err
	if err == nil {
		err = f.resolve(v, to, from)
	}
	switch {
	case err != nil:
		return &File{Process: f.Process, Err: err}
	case f.Path == "":
		return nil
	}
	return f
}

func (f *File) resolve(v *view, to, from lookup) error {
	t, err := v.resolve(f.Process, to)
	if f.Path, f.Exists = t.path, t.exists; t.exists {
		f.Type, f.Links = fileTypes[t.stat.Mode&unix.S_IFMT], int(t.stat.Nlink)
	}
	if err == nil && (f.Op == Link || f.Op == Rename) {
		t, err = v.resolve(f.Process, from)
		f.From = t.path
	}
	return err
}

var fileTypes = map[uint32]fs.FileMode{
	unix.S_IFDIR: fs.ModeDir, unix.S_IFLNK: fs.ModeSymlink, unix.S_IFIFO: fs.ModeNamedPipe,
	unix.S_IFSOCK: fs.ModeSocket, unix.S_IFBLK: fs.ModeDevice, unix.S_IFCHR: fs.ModeDevice | fs.ModeCharDevice,
}
