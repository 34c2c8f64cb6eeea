package jsonrpc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"
)

func TestSetKeepsOtherBytes(t *testing.T) {
	for _, tt := range []struct{ object, want string }{
		{`{ "n" : 1e400, "a" : [ "]" ] }`, `{ "n" : 1e400, "a" : 7 }`},
		{`{"s":"\\","\u0061":"\"}"}`, `{"s":"\\","\u0061":7}`},
		{`{"b":{"a":1} }`, `{"b":{"a":1} ,"a":7}`},
		{`{ }`, `{"a":7}`},
		{`null`, `{"a":7}`},
		{``, `{"a":7}`},
	} {
		if got := Set([]byte(tt.object), "a", []byte("7")); string(got) != tt.want {
			t.Errorf("Set(%s) = %s, want %s", tt.object, got, tt.want)
		}
	}
}

// On valid JSON, the scanner and the outline find what encoding/json finds.
func FuzzScannerAgreesWithJSON(f *testing.F) {
	for _, seed := range []string{
		`{"id":1}`, `{"a":"\\","id":"\"}"}`, `{"r":{"id":2,"x":["}"]}, "id" : -1.5e3 }`,
		`{"id":1,"\u0069d":null}`, `[1,"]",[{}]]`, `{"id":`, `{"`, `[,]`, `"`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		text = Trim(text)
		m, isObject := Parse(text)
		elements, isArray := Elements(text)
		var o outline
		o.write(text)
		if Validate(text) != nil || string(text) == "null" {
			return
		}
		var object map[string]json.RawMessage
		if err := json.Unmarshal(text, &object); isObject != (err == nil) || !bytes.Equal(m.ID, object["id"]) {
			t.Errorf("%s: id %s, object %v; encoding/json has %s, %v", text, m.ID, isObject, object["id"], err)
		}
		var array []json.RawMessage
		if err := json.Unmarshal(text, &array); isArray != (err == nil) || len(array) != len(elements) {
			t.Errorf("%s: %d elements; encoding/json has %d, %v", text, len(elements), len(array), err)
		}
		if got, _ := Parse(o.text); len(text) < maxOutlineString && !bytes.Equal(usableID(got.ID), usableID(m.ID)) {
			t.Errorf("%s: outline %s has another id", text, o.text)
		}
	})
}

func TestKey(t *testing.T) {
	for _, tt := range []struct {
		a, b string
		same bool
	}{
		{`"a"`, `"\u0061"`, true},
		{`100`, `1.0e2`, true},
		{`1`, `"1"`, false},
		{`9007199254740993`, `9007199254740992`, false},
	} {
		if got := Key([]byte(tt.a)) == Key([]byte(tt.b)); got != tt.same {
			t.Errorf("%s and %s: same key = %v", tt.a, tt.b, got)
		}
	}
}

func TestReader(t *testing.T) {
	const limit = 300 << 10
	long := strings.Repeat("x", limit)
	want := []struct {
		input, line string
		err         error
	}{
		{input: "a\r\n"},
		{input: "\n"},
		{input: long + "\r\n"},
		{`{"result":{"id":1,"s":"` + long + `\"}"},"id":"last"}` + "\n", `{"result":{},"id":"last"}`, ErrTooLong},
		{`[{"pad":"` + long + long + `","id":1},{"params":[2],"id":2}]` + "\n",
			`[{"pad":"","id":1},{"params":[],"id":2}]`, ErrTooLong},
		{input: "no line end"},
	}
	var input strings.Builder
	for _, w := range want {
		input.WriteString(w.input)
	}
	for _, wrap := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader, iotest.DataErrReader} {
		rest := want
		err := readLines(t.Context(), wrap(strings.NewReader(input.String())), limit, func(line []byte, err error) {
			w := rest[0]
			rest = rest[1:]
			if string(line) != cmp.Or(w.line, w.input) || !errors.Is(err, w.err) {
				t.Fatalf("got %.60q, %v; want %.60q, %v", line, err, cmp.Or(w.line, w.input), w.err)
			}
		})
		if err != nil || len(rest) > 0 {
			t.Errorf("ended with %v, and %d lines to go", err, len(rest))
		}
	}
}

// FuzzReader holds that lines are split as package strings does, and that one over the limit costs no other.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{"a\nb", "a\r\n\r\n", "too long\nok\n", "1234\r\n12345\nb", "      \n", "a\nb\r"} {
		f.Add(seed, uint8(4))
	}
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		var got, want []string
		for line := range strings.Lines(text) {
			if len(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) > int(limit) {
				line = ""
			}
			want = append(want, line)
		}
		src := iotest.HalfReader(strings.NewReader(text))
		err := readLines(t.Context(), src, int(limit), func(line []byte, tooLong error) {
			if tooLong != nil {
				line = nil
			}
			got = append(got, string(line))
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func TestReaderSkipsALongLineInBoundedMemory(t *testing.T) {
	const size = 16 << 20
	src := bytes.NewReader(bytes.Repeat([]byte(" "), size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var err error
	_ = readLines(t.Context(), src, 256<<10, func(_ []byte, tooLong error) { err = tooLong })
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrTooLong) || used > size/8 {
		t.Errorf("got %v, after allocating %d bytes", err, used)
	}
}

func TestWriterKeepsLinesWholeWhileThePeerPauses(t *testing.T) {
	r, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	w := NewWriter(pipe)
	pad := strings.Repeat("x", 30_000)
	var senders sync.WaitGroup
	for sender := range 4 {
		senders.Go(func() {
			for i := range 20 {
				w.Forward(fmt.Appendf(nil, "%d %d %s", sender, i, pad))
			}
		})
	}
	senders.Wait() // though nothing has been read
	go func() {
		w.Close(time.Minute)
		_ = pipe.Close()
	}()

	data, _ := io.ReadAll(r)
	var next [4]int
	for _, line := range strings.Split(string(data), "\n") {
		sender := line[0] - '0'
		if line != fmt.Sprintf("%d %d %s", sender, next[sender], pad) {
			t.Fatalf("torn or out of order: %.20q", line)
		}
		next[sender]++
	}
	if next != [4]int{20, 20, 20, 20} {
		t.Errorf("lines by sender: %v", next)
	}
}

func TestWriterCloseReleasesBlockedSenders(t *testing.T) {
	r, pipe := io.Pipe()
	t.Cleanup(func() { _ = r.Close() })
	w := NewWriter(pipe)
	w.Send(make([]byte, maxBacklog+1))
	sent := make(chan struct{})
	go func() {
		w.Send([]byte("{}"))
		close(sent)
	}()
	select {
	case <-sent:
		t.Fatal("the backlog is not bounded")
	case <-time.After(20 * time.Millisecond):
	}
	w.Close(time.Millisecond)
	<-sent
}
