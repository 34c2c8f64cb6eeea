//go:build unix

package capture

import (
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func newPipe(t *testing.T) *Pipe {
	t.Helper()
	p, err := NewPipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func TestEachBufferGetsItsOwnBytes(t *testing.T) {
	p := newPipe(t)
	for i := range 500 {
		want := strings.Repeat(strconv.Itoa(i)+" ", 1+i%5*i*20)
		b := New(1 << 20)
		p.Attach(b)
		if _, err := p.End.WriteString(want); err != nil {
			t.Fatal(err)
		}
		p.Detach()
		if got, _ := b.Text(); got != want {
			t.Fatalf("turn %d: got %d bytes, starting %.20q, want %d", i, len(got), got, len(want))
		}
	}
}

func TestAWriterThatGoesOnHoldsUpNothing(t *testing.T) {
	b := New(16)
	p := newPipe(t)
	p.Attach(b)
	fd, err := unix.Dup(int(p.End.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() {
		var err error
		for chunk := make([]byte, 64<<10); err == nil; {
			_, err = unix.Write(fd, chunk)
		}
		ended <- unix.Close(fd)
	}()
	<-b.Ready()
	p.Detach()
	before, _ := b.Text()
	p.Close()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	if after, _ := b.Text(); after != before {
		t.Errorf("the buffer went from %q to %q after Detach", before, after)
	}
}
