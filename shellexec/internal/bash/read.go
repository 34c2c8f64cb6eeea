//go:build unix

package bash

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"syscall"
	"time"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

const maxInput = 16 << 20 // bytes that one read or mapfile may keep; the library's limit for a value

// input returns the descriptor that -u names, or stdin, and a function to call
// when done. A file on disk is read in blocks and then wound back; so is
// anything else if it is to be read to its end. Otherwise bytes come one by one.
func (sh *shell) input(ctx context.Context, opts options, toEnd bool) (io.ByteReader, func(), error) {
	n, err := strconv.Atoi(cmp.Or(opts['u'], "0"))
	f := sh.fds[n]
	if err != nil || f == nil {
		return nil, nil, fmt.Errorf("%s: invalid file descriptor", cmp.Or(opts['u'], "0"))
	}
	if !f.Regular() && !toEnd {
		return &byteReader{r: f.Reader(ctx)}, func() {}, nil
	}
	r := bufio.NewReaderSize(f.Reader(ctx), 1024)
	return r, func() { _, _ = f.OS.Seek(-int64(r.Buffered()), io.SeekCurrent) }, nil
}

type byteReader struct {
	r   io.Reader
	buf [1]byte
}

func (b *byteReader) ReadByte() (byte, error) {
	_, err := b.r.Read(b.buf[:])
	return b.buf[0], err
}

func delimiter(opts options) byte {
	if d, ok := opts['d']; ok {
		return (d + "\x00")[0]
	}
	return '\n'
}

// counts reads the options that take a number. One that is absent is -1.
func counts(opts options, letters string) (map[byte]int, error) {
	values := map[byte]int{}
	for _, letter := range []byte(letters) {
		if values[letter] = -1; opts.has(letter) {
			n, err := strconv.Atoi(opts[letter])
			if err != nil || n < 0 {
				return nil, fmt.Errorf("%s: invalid number", opts[letter])
			}
			values[letter] = n
		}
	}
	return values, nil
}

// A line is text read by read, with the offsets that a backslash protected.
type line struct {
	text    []byte
	escaped map[int]bool
}

func (sh *shell) read(opts options, names []string) int {
	limits, err := counts(opts, "nN")
	if err != nil {
		return sh.fail(1, "read: %v", err)
	}
	ctx := sh.ctx
	if opts.has('t') {
		seconds, err := strconv.ParseFloat(opts['t'], 64)
		if err != nil || seconds < 0 {
			return sh.fail(1, "read: %s: invalid timeout specification", opts['t'])
		} else if seconds == 0 {
			n, _ := strconv.Atoi(opts['u'])
			return boolStatus(sh.fds[n] != nil && sh.fds[n].Ready(0))
		}
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
		defer cancel()
	}
	in, done, err := sh.input(ctx, opts, false)
	if err != nil {
		return sh.fail(1, "read: %v", err)
	}
	l, err := readLine(in, opts, max(limits['n'], limits['N']))
	done()
	if opts.has('n') || opts.has('N') {
		sh.checkLocale(string(l.text))
	}

	status := boolStatus(err == nil)
	if errors.Is(err, context.DeadlineExceeded) {
		status = 128 + int(syscall.SIGALRM)
	} else if err != nil && !errors.Is(err, io.EOF) {
		return sh.fail(1, "read: read error: %s", reason(err))
	}
	ifs := sh.ifs()
	if opts.has('N') || len(names) == 0 && !opts.has('a') {
		ifs = ""
	}
	if opts.has('a') {
		return max(status, sh.setArray(opts['a'], l.split(ifs, -1)))
	}
	if len(names) == 0 {
		names = []string{"REPLY"}
	}
	values := append(l.split(ifs, len(names)), make([]string, len(names))...)
	for i, name := range names {
		if !sh.setVar(name, values[i]) {
			return 1
		}
	}
	return status
}

var errLongInput = fmt.Errorf("more than %d MiB", maxInput>>20)

// readLine reads up to the delimiter, or limit characters if that is not negative.
func readLine(in io.ByteReader, opts options, limit int) (l line, err error) {
	delim, raw, exact := delimiter(opts), opts.has('r'), opts.has('N')
	l.escaped = map[int]bool{}
	escape, start := false, 0
	for limit != 0 {
		c, err := in.ReadByte()
		switch {
		case err != nil:
			return l, err
		case len(l.text) > maxInput:
			return l, errLongInput
		case escape && c == '\n':
			escape = false
		case !escape && c == '\\' && !raw:
			escape = true
		case !escape && c == delim && !exact:
			return l, nil
		case c != 0:
			if escape {
				l.escaped[len(l.text)], escape = true, false
			}
			if l.text = append(l.text, c); utf8.FullRune(l.text[start:]) {
				start, limit = len(l.text), limit-1
			}
		}
	}
	return l, nil
}

// split cuts a line into at most n fields, or into all if n is negative. The last
// field takes the rest of the line.
func (l line) split(ifs string, n int) (fields []string) {
	text, separators := string(l.text), characters(ifs)
	// separator is the width of the separator at i, or 0.
	separator := func(i int) int {
		if i == len(text) || l.escaped[i] {
			return 0
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		return size * boolStatus(!slices.Contains(separators, text[i:i+size]))
	}
	blank := func(i int) bool { return separator(i) == 1 && isBlank(text[i:i+1]) }
	skipBlanks := func(i int) int {
		for blank(i) {
			i++
		}
		return i
	}
	for start := skipBlanks(0); start < len(text); {
		end := start
		for end < len(text) && separator(end) == 0 {
			end++
		}
		next := skipBlanks(end)
		next = skipBlanks(next + separator(next))
		if len(fields) == n-1 && next < len(text) {
			for end, next = len(text), len(text); blank(end - 1); {
				end--
			}
		}
		fields, start = append(fields, text[start:end]), next
	}
	return fields
}

func (sh *shell) setArray(name string, values []string) int {
	if !syntax.ValidName(name) {
		return sh.fail(1, "`%s': not a valid identifier", name)
	}
	return boolStatus(sh.store(arrayAssign(name, values)))
}

func (sh *shell) mapfile(opts options, names []string) int {
	numbers, err := counts(opts, "nsO")
	if err != nil {
		return sh.fail(1, "mapfile: %v", err)
	}
	count, skip := numbers['n'], numbers['s']
	in, done, err := sh.input(sh.ctx, opts, count <= 0)
	if err != nil {
		return sh.fail(1, "mapfile: %v", err)
	}
	defer done()
	var lines []string
	delim := delimiter(opts)
	raw := options{'r': "", 'd': string([]byte{delim})}
	for size := 0; err == nil && (count <= 0 || len(lines) < count); {
		var l line
		if l, err = readLine(in, raw, -1); err == nil && !opts.has('t') && delim != 0 {
			l.text = append(l.text, delim)
		}
		if size += len(l.text) + 8; size > maxInput {
			err = errLongInput
		}
		if skip > 0 {
			skip--
		} else if err == nil || len(l.text) > 0 {
			lines = append(lines, string(l.text))
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return sh.fail(1, "mapfile: read error: %s", reason(err))
	}
	name := append(names, "MAPFILE")[0]
	if !opts.has('O') || !syntax.ValidName(name) {
		return sh.setArray(name, lines)
	}
	as := arrayAssign(name, lines)
	if as.Append = true; len(lines) > 0 {
		as.Array.Elems[0].Index = word(&syntax.Lit{Value: opts['O']})
	}
	return boolStatus(sh.store(as))
}
