package lines

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestReader(t *testing.T) {
	const tooLong = "(too long)"
	for _, tt := range []struct {
		name, in string
		want     []string
	}{
		{"empty", "", nil},
		{"only a mark", "\ufeff", nil},
		{"no final newline", "a\n\nb", []string{"a", "", "b"}},
		{"marks and CRLF", "\ufeffa\r\n\ufeffb\r\n", []string{"a", "b"}},
		{"UTF-16LE", "\xff\xfe\xe9\x00\r\x00\n\x00\x0a\x01", []string{"é", "Ċ"}},
		{"UTF-16BE", "\xfe\xff\x00\xe9\x00\n\x00b", []string{"é", "b"}},
		{"bad UTF-8 is kept", "\ufeffa\xff\n", []string{"a\xff"}},
		{"at the limit", "12345678\r\n123456789\nb", []string{"12345678", tooLong, "b"}},
		{"far over the limit", strings.Repeat("x", 200<<10) + "\nb\n", []string{tooLong, "b"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := NewReader(iotest.OneByteReader(strings.NewReader(tt.in)), 8)
			var got []string
			for {
				line, err := r.Next()
				if errors.Is(err, io.EOF) {
					break
				}
				if errors.Is(err, ErrTooLong) {
					line = []byte(tooLong)
				} else if err != nil {
					t.Fatal(err)
				}
				got = append(got, string(line))
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestReaderDoesNotReadAhead(t *testing.T) {
	stall := errors.New("read past the line")
	for _, in := range []string{"{}\n", "\ufeffa\n", "\xff\xfea\x00\n\x00"} {
		r := NewReader(io.MultiReader(strings.NewReader(in), readerFunc(func([]byte) (int, error) {
			t.Errorf("%q: %v", in, stall)
			return 0, stall
		})), 8)
		if _, err := r.Next(); err != nil {
			t.Errorf("%q: %v", in, err)
		}
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestObject(t *testing.T) {
	const raw = `{"a": 1, "a":"\u003b", "n":12345678901234567890}`
	got, err := Object([]byte(` {"id":1, "t\u0061sk" :  `+raw+` , "id":2} `), "task", "absent")
	if err != nil || len(got) != 1 || string(got["task"]) != raw {
		t.Errorf("got %q, %v", got, err)
	}
	for line, want := range map[string]string{
		`[]`:                       "not a JSON object",
		`{"task":1,"t\u0061sk":2}`: "appears twice",
		`{"taſK":1}`:               "another case",
		`{"task":1}{}`:             "more text",
		`{"task":1`:                "ends inside",
		`{"task":secret}`:          "at byte 9",
	} {
		if _, err := Object([]byte(line), "task"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
