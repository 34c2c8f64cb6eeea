package intercept

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// chunkSize divides every page size, so a read never spans a missing page.
	chunkSize = 4096
	// maxArguments is above what the kernel takes, which is at most 6 MiB.
	maxArguments = 8 << 20
	wordSize     = 8
)

// memory reads another process's memory, and keeps the first error. Pointers and
// the strings that they lead to are far apart, so each has its own cached chunk.
type memory struct {
	pid          int
	words, texts chunk
	used         int
	err          error
}

type chunk struct {
	loaded bool
	base   uint64
	data   [chunkSize]byte
}

func readMemory(pid int, address uint64, p []byte) error {
	n, err := unix.ProcessVMReadv(pid, localMemory(p), []unix.RemoteIovec{{Base: uintptr(address), Len: len(p)}}, 0)
	if err == nil && n < len(p) {
		return unix.EFAULT
	}
	return err
}

func localMemory(p []byte) []unix.Iovec {
	local := []unix.Iovec{{Base: &p[0]}}
	local[0].SetLen(len(p))
	return local
}

func (m *memory) reset(pid int) {
	m.pid, m.used, m.err, m.words.loaded, m.texts.loaded = pid, 0, nil, false, false
}

// from returns the bytes from address to the end of its chunk.
func (m *memory) from(c *chunk, address uint64) []byte {
	base := address &^ (chunkSize - 1)
	if m.err == nil && (!c.loaded || c.base != base) {
		if m.err = readMemory(m.pid, base, c.data[:]); !errors.Is(m.err, unix.EFAULT) {
			m.err = os.NewSyscallError("process_vm_readv", m.err)
		}
		c.loaded, c.base = true, base
	}
	if m.err != nil {
		return nil
	}
	return c.data[address-base:]
}

func (m *memory) spend(n int) {
	if m.used += n; m.used > maxArguments && m.err == nil {
		m.err = unix.E2BIG
	}
}

func (m *memory) word(address uint64) uint64 {
	var word [wordSize]byte
	for n := 0; n < wordSize && m.err == nil; {
		n += copy(word[n:], m.from(&m.words, address+uint64(n)))
	}
	m.spend(wordSize)
	return binary.NativeEndian.Uint64(word[:])
}

func (m *memory) text(address uint64) string {
	var text strings.Builder
	for m.err == nil {
		part, _, ended := bytes.Cut(m.from(&m.texts, address+uint64(text.Len())), []byte{0})
		text.Write(part)
		if m.spend(len(part)); ended {
			break
		}
	}
	return text.String()
}

// list reads an array of strings that ends in a null pointer.
func (m *memory) list(address uint64) (list []string) {
	for ; address != 0 && m.err == nil; address += wordSize {
		pointer := m.word(address)
		if pointer == 0 {
			break
		}
		list = append(list, m.text(pointer))
	}
	return list
}
