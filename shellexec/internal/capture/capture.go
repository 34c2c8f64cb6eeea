// Package capture keeps the start and the end of a stream of any length, in
// bounded memory.
package capture

import (
	"fmt"
	"math"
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
	log    *Log           // may be nil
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

// Logging has b pass all that it would keep, were it unbounded, to log. Call it before the first Write.
func (b *Buffer) Logging(log *Log) *Buffer {
	b.log = log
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
		b.add(b.masker.Next(p))
	} else {
		b.add(p)
	}
	return len(p), nil
}

// Total counts all the bytes ever written.
func (b *Buffer) Total() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ever
}

func (b *Buffer) add(p []byte) {
	if b.keep(p); b.log != nil {
		b.log.write(p)
	}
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

// Flush adds what the masker holds back. Call it when nothing more will be written.
func (b *Buffer) Flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.masker != nil {
		b.add(b.masker.Flush())
	}
}

// Width returns about how long the buffer's text is as a JSON string.
func (b *Buffer) Width() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return width(b.head) + width(b.keptTail())
}

// Take is Text, cut further to a Width of room, and then empties the buffer. If more
// is to come, the start of a character whose end has not arrived stays behind.
func (b *Buffer) Take(more bool, room int) (text string, cut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var held []byte
	if more && b.masker != nil {
		b.add(b.masker.Pause())
	}
	if more {
		end := slices.Concat(b.head[max(0, len(b.head)-utf8.UTFMax):], b.tail[max(0, len(b.tail)-utf8.UTFMax):])
		held = end[len(end)-unfinished(end):]
	}
	inTail := min(len(held), len(b.tail))
	b.head, b.tail = b.head[:len(b.head)-len(held)+inTail], b.tail[:len(b.tail)-inTail]
	b.total -= int64(len(held))
	text, cut = b.text(room)
	b.head, b.tail, b.total = nil, nil, 0
	b.keep(held)
	return text, cut
}

// Text returns what was kept as valid UTF-8. If bytes were left out, cut is
// true and a line in their place counts them.
func (b *Buffer) Text() (text string, cut bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text(math.MaxInt)
}

func (b *Buffer) keptTail() []byte { return b.tail[max(0, len(b.tail)-(b.limit-len(b.head))):] }

func (b *Buffer) text(room int) (text string, cut bool) {
	head, tail := b.head, b.keptTail()
	if b.total <= int64(b.limit) {
		all := slices.Concat(head, tail)
		if width(all) <= room {
			return valid(string(all)), false
		}
		head, tail = all, all
	}
	for excess := width(head) - room/2; excess > 0; head = head[:len(head)-1] {
		excess -= width(head[len(head)-1:])
	}
	for excess := width(tail) - room/2; excess > 0; tail = tail[1:] {
		excess -= width(tail[:1])
	}
	head = head[:len(head)-unfinished(head)]
	for range utf8.UTFMax - 1 {
		if len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
	}
	omitted := b.total - int64(len(head)+len(tail))
	return fmt.Sprintf("%s\n[... %d of %d bytes omitted ...]\n%s", valid(string(head)), omitted, b.total,
		valid(string(tail))), true
}

// width is at least the number of characters that p takes in a JSON string.
func width(p []byte) (n int) {
	for _, c := range p {
		switch {
		case c == '\n' || c == '\t' || c == '\r' || c == '"' || c == '\\':
			n += 2
		case c < ' ' || c == '<' || c == '>' || c == '&':
			n += len(`\u0000`)
		default:
			n++
		}
	}
	return n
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
