package intercept

import "golang.org/x/sys/unix"

var olderCalls = map[int]fileCall{unix.SYS_RENAMEAT: {Rename, "DPdp", false}}

var statCalls = []int{unix.SYS_FSTAT, unix.SYS_NEWFSTATAT}
