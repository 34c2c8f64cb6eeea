// Package capture keeps the start and the end of a stream of any length, in
// bounded memory.
package capture

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/secret"
)

// Buffer is an io.Writer that keeps the first and last bytes written to it.
// It is safe for concurrent use.
type Buffer struct {
	limit int

	mu     sync.Mutex
	masker *secret.Stream // may be nil
	head   []byte         // the first limit/2 bytes
	tail   []byte         // what followed, of which only the end counts
	total  int64          // since the last Take
	ever   int64
	grown  chan struct{} // closed by the next write, if someone waits for it
}

// New returns a buffer that keeps at most limit bytes.
func New(limit int) *Buffer { return &Buffer{limit: limit} }

// Masking makes b keep only what comes out of masker, so that neither a cut nor the border
// between two results can split a secret value. Call it before the first Write.
func (b *Buffer) Masking(masker *secret.Stream) *Buffer {
	b.masker = masker
	return b
}

func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.grown != nil {
		close(b.grown)
		b.grown = nil
	}
	b.ever += int64(len(p))
	if b.masker != nil {
		b.keep(b.masker.Next(p))
	} else {
		b.keep(p)
	}
	return len(p), nil
}

// Total counts all the bytes ever written.
func (b *Buffer) Total() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ever
}

func (b *Buffer) keep(p []byte) {
	b.total += int64(len(p))
	n := min(len(p), b.limit/2-len(b.head))
	b.head = append(b.head, p[:n]...)
	rest := p[n:]
	rest = rest[max(0, len(rest)-b.limit):]
	if len(b.tail)+len(rest) > 2*b.limit {
		b.tail = b.tail[:copy(b.tail, b.tail[len(b.tail)-b.limit:])]
	}
	b.tail = append(b.tail, rest...)
}

// Ready returns a channel that is closed once the buffer holds anything.
func (b *Buffer) Ready() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total > int64(unfinished(b.head)) {
		ready := make(chan struct{})
		close(ready)
		return ready
	}
	if b.grown == nil {
		b.grown = make(chan struct{})
	}
	return b.grown
}

// Take is Text, and then empties the buffer. If more is to come, the start of a
// character whose end has not arrived stays behind.
func (b *Buffer) Take(more bool) (text string, cut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !more && b.masker != nil {
		b.keep(b.masker.Flush())
	}
	var held []byte
	if more {
		end := slices.Concat(b.head[max(0, len(b.head)-utf8.UTFMax):], b.tail[max(0, len(b.tail)-utf8.UTFMax):])
		held = end[len(end)-unfinished(end):]
	}
	inTail := min(len(held), len(b.tail))
	b.head, b.tail = b.head[:len(b.head)-len(held)+inTail], b.tail[:len(b.tail)-inTail]
	b.total -= int64(len(held))
	text, cut = b.text()
	b.head, b.tail, b.total = nil, nil, 0
	b.keep(held)
	return text, cut
}

// Text returns what was kept as valid UTF-8. If bytes were left out, cut is
// true and a line in their place counts them.
func (b *Buffer) Text() (text string, cut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text()
}

func (b *Buffer) text() (text string, cut bool) {
	if b.total <= int64(b.limit) {
		return valid(string(b.head) + string(b.tail)), false
	}
	head := b.head[:len(b.head)-unfinished(b.head)]
	tail := b.tail[max(0, len(b.tail)-(b.limit-len(b.head))):]
	for range utf8.UTFMax - 1 {
		if len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	omitted := b.total - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[... %d of %d bytes omitted ...]\n%s", valid(string(head)), omitted, b.total, valid(string(tail))), true
}

// unfinished counts the bytes at the end of p that only begin a character.
func unfinished(p []byte) int {
	for n := 1; n < utf8.UTFMax && n <= len(p); n++ {
		if start := p[len(p)-n:]; utf8.RuneStart(start[0]) {
			if utf8.FullRune(start) {
				break
			}
			return n
		}
	}
	return 0
}

func valid(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
