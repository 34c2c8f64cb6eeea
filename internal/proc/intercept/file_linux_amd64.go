package intercept

import "golang.org/x/sys/unix"

var olderCalls = map[int]fileCall{
	unix.SYS_OPEN:     {Read, "pon", true},
	unix.SYS_CREAT:    {Write, "pn", true},
	unix.SYS_MKDIR:    {Mkdir, "pn", false},
	unix.SYS_MKNOD:    {Mknod, "pn", false},
	unix.SYS_SYMLINK:  {Symlink, "tp", false},
	unix.SYS_LINK:     {Link, "Pp", false},
	unix.SYS_RENAME:   {Rename, "Pp", false},
	unix.SYS_RENAMEAT: {Rename, "DPdp", false},
	unix.SYS_UNLINK:   {Remove, "p", false},
	unix.SYS_RMDIR:    {Remove, "pR", false},
	unix.SYS_CHOWN:    {Chmod, "p", true},
	unix.SYS_LCHOWN:   {Chmod, "p", false},
	unix.SYS_UTIME:    {Chmod, "p", true},
	unix.SYS_UTIMES:   {Chmod, "p", true},
	unix.SYS_CHMOD:    {Chmod, "p", true},
}

var statCalls = []int{unix.SYS_FSTAT, unix.SYS_NEWFSTATAT}
