//go:build unix

package worker

import (
	"bytes"
	"io"
	"os"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi/parser"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

// attachTerminal stands between the worker's terminal and a call's pipes, and returns
// the files that the call's processes get. Call detach once they are gone. A worker
// with a terminal runs one call.
func attachTerminal(pipes stdio) (_ stdio, detach func()) {
	master, terminal := os.NewFile(ipc.FirstExtra+1, "master"), os.NewFile(ipc.FirstExtra+2, "terminal")
	go func() {
		const endOfInput = "\x04"
		for buffer, midLine := make([]byte, 4096), false; ; {
			n, err := pipes[0].Read(buffer)
			if err != nil {
				if midLine { // there the key only sends the line
					_, _ = master.WriteString(endOfInput)
				}
				_, _ = master.WriteString(endOfInput)
				return
			}
			midLine = buffer[n-1] != '\n' && buffer[n-1] != '\r'
			// That is what the Enter key sends, and what prompts wait for.
			_, _ = master.Write(bytes.ReplaceAll(buffer[:n], []byte("\n"), []byte("\r")))
		}
	}()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&plainText{out: pipes[1], lineStart: true}, master) // it fails once the terminal is closed
	}()
	return stdio{terminal, terminal, terminal}, func() {
		ipc.CloseAll(terminal)
		select {
		case <-drained:
		case <-time.After(time.Second): // a process that cannot be killed holds it
		}
	}
}

// plainText passes on a terminal's output without escape sequences and control
// characters. A line that is drawn again becomes another line.
type plainText struct {
	out       io.Writer
	state     parser.State
	lineStart bool
	returned  bool // a carriage return is waiting for what follows
}

func (t *plainText) Write(p []byte) (int, error) {
	var text []byte
	for _, b := range p {
		action := parser.PrintAction
		if b < utf8.RuneSelf {
			t.state, action = parser.Table.Transition(t.state, b)
		} else if t.state != parser.GroundState { // such bytes are UTF-8, not 8-bit controls
			continue
		}
		switch {
		case action == parser.ExecuteAction && b == '\r':
			t.returned = true
		case action == parser.PrintAction || action == parser.ExecuteAction && (b == '\n' || b == '\t'):
			if t.returned && !t.lineStart && b != '\n' {
				text = append(text, '\n')
			}
			text, t.lineStart, t.returned = append(text, b), b == '\n', false
		}
	}
	_, err := t.out.Write(text)
	return len(p), err
}
