package lines

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// judged returns the lines of in as the judge gets them.
func judged(t *testing.T, in io.Reader) (lines []string) {
	_, err := Answer(t.Context(), in, io.Discard, func(line []byte, tooLong error) (int, bool) {
		if tooLong != nil {
			line = append(line, tooLong.Error()...)
		}
		lines = append(lines, string(line))
		return 0, true
	})
	if err != nil {
		t.Error(err)
	}
	return lines
}

func TestLinesAsPeopleSaveThem(t *testing.T) {
	for _, tt := range []struct {
		name, in string
		want     []string
	}{
		{"empty", "", nil},
		{"only a mark", "\ufeff", nil},
		{"no final newline", "a\n\nb", []string{"a", "b"}},
		{"marks and CRLF", "\ufeffa\r\n\ufeffb\r\n", []string{"a", "b"}},
		{"UTF-16LE", "\xff\xfe\xe9\x00\r\x00\n\x00\x0a\x01", []string{"é", "Ċ"}},
		{"UTF-16BE", "\xfe\xff\x00\xe9\x00\n\x00b", []string{"é", "b"}},
		{"bad UTF-8 is kept", "\ufeffa\xff\n", []string{"a\xff"}},
	} {
		if got := judged(t, iotest.OneByteReader(strings.NewReader(tt.in))); !slices.Equal(got, tt.want) {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}

func TestALongLineCostsNoOther(t *testing.T) {
	got := judged(t, strings.NewReader(strings.Repeat(" ", 64<<20)+"{}\nb\n"))
	if want := []string{"the line is too long: it is larger than the limit of 64 MiB", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %.80q", got)
	}
}

func TestALineIsAnsweredBeforeMoreIsRead(t *testing.T) {
	for _, line := range []string{"{}\n", "\ufeffa\n", "\xff\xfea\x00\n\x00"} {
		var out strings.Builder
		in := io.MultiReader(strings.NewReader(line), readerFunc(func([]byte) (int, error) {
			if out.Len() == 0 {
				t.Errorf("%q: read past the line", line)
			}
			return 0, io.EOF
		}))
		allowed, err := Answer(t.Context(), in, &out, func([]byte, error) (int, bool) { return 1, false })
		if allowed || err != nil || out.String() != "1\n" {
			t.Errorf("%q: got %q, %t, %v", line, &out, allowed, err)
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

func TestAnswerIsInteractive(t *testing.T) {
	in, typed := io.Pipe()
	shown, out := io.Pipe()
	t.Cleanup(func() { _ = typed.Close() })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := Answer(ctx, in, out, func(line []byte, _ error) (string, bool) { return string(line), true })
		done <- err
	}()

	answers := bufio.NewReader(shown)
	for line, want := range map[string]string{"a\u202e\n": `"a\u202e"` + "\n", "\t\r\n": "\n"} {
		if _, err := io.WriteString(typed, line); err != nil {
			t.Fatal(err)
		}
		if got, err := answers.ReadString('\n'); got != want {
			t.Errorf("%q: got %q, %v; want %q", line, got, err, want)
		}
	}

	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: got %v", err)
	}
}
