//go:build linux

// Package seccomp builds and installs small system call filters, without cgo.
package seccomp

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is what the kernel does with a call.
type Action uint32

// Allow lets a call go on.
const Allow Action = unix.SECCOMP_RET_ALLOW

// Errno fails a call with err.
func Errno(err unix.Errno) Action { return unix.SECCOMP_RET_ERRNO | Action(err) }

// Rule decides one system call.
type Rule struct {
	Call uint32
	// Cases decide by the low 32 bits of argument Arg, under Mask if it is not 0.
	Cases     map[uint32]Action
	Arg, Mask uint32
	// Nested are cases that another rule decides. Its Call is ignored.
	Nested map[uint32]Rule
	// Action decides when no case does.
	Action Action
}

// architectures are little-endian, and have no socketcall that would hide arguments.
var architectures = map[string]uint32{
	"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64,
	"riscv64": unix.AUDIT_ARCH_RISCV64, "loong64": unix.AUDIT_ARCH_LOONGARCH64,
}

// Offsets in struct seccomp_data, and the bit that marks a call of the x32 ABI.
const (
	offsetCall = 0
	offsetArch = 4
	offsetArgs = 16
	x32        = 1 << 30
)

// Install filters the calling thread, which must be locked and have
// no_new_privs. Calls without a rule go on; calls of another ABI, which have
// other numbers, fail. It returns what seccomp(2) returns for flags.
func Install(rules []Rule, flags uintptr) (int, error) {
	arch, ok := architectures[runtime.GOARCH]
	if !ok {
		return 0, fmt.Errorf("no system call filter for %s", runtime.GOARCH)
	}
	program := []unix.SockFilter{
		load(offsetArch), jump(unix.BPF_JEQ, arch, 1, 0), finish(Errno(unix.ENOSYS)),
		load(offsetCall), jump(unix.BPF_JGE, x32, 0, 1), finish(Errno(unix.ENOSYS)),
	}
	for _, rule := range rules {
		body := rule.compile()
		program = append(append(program, jump(unix.BPF_JEQ, rule.Call, 0, uint8(len(body)))), body...)
	}
	program = append(program, finish(Allow))
	prog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags,
		uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

func (r Rule) compile() []unix.SockFilter {
	var body []unix.SockFilter
	if len(r.Cases)+len(r.Nested) > 0 {
		body = append(body, load(offsetArgs+8*r.Arg))
	}
	if r.Mask != 0 {
		body = append(body, unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: r.Mask})
	}
	for value, action := range r.Cases {
		body = append(body, jump(unix.BPF_JEQ, value, 0, 1), finish(action))
	}
	for value, rule := range r.Nested {
		nested := rule.compile()
		body = append(append(body, jump(unix.BPF_JEQ, value, 0, uint8(len(nested)))), nested...)
	}
	return append(body, finish(r.Action))
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func jump(test uint16, value uint32, skipIfTrue, skipIfFalse uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: skipIfTrue, Jf: skipIfFalse}
}

func finish(action Action) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: uint32(action)}
}
