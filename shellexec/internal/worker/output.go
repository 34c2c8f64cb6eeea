//go:build unix

package worker

import (
	"strings"

	"github.com/sinkguard/sinkguard/shellexec/internal/capture"
)

// output is the server's side of a worker's pipes. They serve all its calls: no
// process of a call outlives the reply, so by then the call's output is all there.
type output struct {
	stdout, stderr *capture.Pipe // of scripts
	own            *capture.Pipe // the process's own stderr
	said           *capture.Buffer
}

func newOutput() (o output, err error) {
	for _, pipe := range []**capture.Pipe{&o.stdout, &o.stderr, &o.own} {
		if *pipe, err = capture.NewPipe(); err != nil {
			o.closePipes()
			return o, err
		}
	}
	o.said = capture.New(4096)
	o.own.Attach(o.said)
	return o, nil
}

func (o output) attach(stdout, stderr *capture.Buffer) {
	o.stdout.Attach(stdout)
	o.stderr.Attach(stderr)
}

func (o output) detach() {
	o.stdout.Detach()
	o.stderr.Detach()
}

// close returns the first line of the worker's stderr.
func (o output) close() (said string) {
	o.closePipes()
	said, _ = o.said.Text()
	said, _, _ = strings.Cut(strings.TrimSpace(said), "\n")
	return said
}

func (o output) closePipes() {
	for _, pipe := range []*capture.Pipe{o.stdout, o.stderr, o.own} {
		if pipe != nil {
			pipe.Close()
		}
	}
}
