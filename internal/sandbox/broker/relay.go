package broker

import (
	"context"
	"errors"
	"io"
	"net"
	"time"
)

// linger is how long a relay may still deliver what was sent before its context ended.
const linger = 5 * time.Second

// Relay copies between two connections until both directions have ended, and closes them.
func Relay(ctx context.Context, a, b net.Conn) {
	defer func() { _ = errors.Join(a.Close(), b.Close()) }()
	setDeadline := func(t time.Time) { _ = errors.Join(a.SetDeadline(t), b.SetDeadline(t)) }
	defer context.AfterFunc(ctx, func() { setDeadline(time.Now().Add(linger)) })()
	forward := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		} else {
			_ = to.Close()
		}
		if err != nil {
			setDeadline(time.Now().Add(linger)) // the other direction may hold a last reply
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		forward(a, b)
	}()
	forward(b, a)
	<-done
}
