package lines

import (
	"bufio"
	"context"
	"errors"
	"io"
	"testing"
)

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
