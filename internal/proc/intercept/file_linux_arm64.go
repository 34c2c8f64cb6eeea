package intercept

import "golang.org/x/sys/unix"

var olderCalls = map[int32]fileCall{unix.SYS_RENAMEAT: {Rename, "DPdp", false}}
