package jsonrpc

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The bounds of a list. The manual states them.
const (
	maxPages    = 10_000
	maxListSize = 32 << 20
	pageTime    = time.Minute
)

// A Caller sends requests of our own to a peer, among those that are relayed to it.
type Caller struct {
	to      *Writer
	prefix  string   // starts its ids; the other side never sees it, so none of theirs can collide
	waiting sync.Map // by id, the channel for the response
	ended   chan struct{}
}

// NewCaller returns a Caller that writes to a peer. Give [Caller.Take] what that peer sends.
func NewCaller(to *Writer) *Caller {
	return &Caller{to: to, prefix: "sinkguard-" + rand.Text() + "-", ended: make(chan struct{})}
}

// A ResponseError is what a peer sent in place of a result.
type ResponseError struct {
	Code    int
	Message string
}

func (e *ResponseError) Error() string { return fmt.Sprintf("it answered %.300q", e.Message) }

// Call sends a request and returns its result, an object. If ctx ends first, it cancels the request.
func (c *Caller) Call(ctx context.Context, method string, params []byte) (result []byte, err error) {
	id, response := c.prefix+rand.Text(), make(chan Message, 1)
	c.waiting.Store(id, response)
	defer c.waiting.Delete(id)
	c.to.Send(Request(Quote(id), method, params))

	var m Message
	select {
	case m = <-response:
	case <-c.ended:
		if len(response) == 0 {
			return nil, errors.New("the input ended before the response")
		}
		m = <-response
	case <-ctx.Done():
		c.to.Send(Cancellation(Quote(id)))
		return nil, fmt.Errorf("no response came in time: %w", ctx.Err())
	}
	if m.Fault != nil {
		return nil, fmt.Errorf("the response cannot be used: %w", m.Fault)
	} else if !IsObject(m.Result) || m.Error != nil && string(m.Error) != "null" {
		code, _ := strconv.Atoi(string(Get(m.Error, "code")))
		return nil, &ResponseError{code, Text(Get(m.Error, "message"))}
	}
	return m.Result, nil
}

// Take reports whether m answers one of c's requests, however late. If so, it is not to be relayed.
func (c *Caller) Take(m *Message) bool {
	id := Text(m.ID)
	if m.Method != "" || !strings.HasPrefix(id, c.prefix) {
		return false
	}
	waiting, _ := c.waiting.LoadAndDelete(id)
	if response, ok := waiting.(chan Message); ok {
		response <- Message{Result: bytes.Clone(m.Result), Error: bytes.Clone(m.Error), Fault: m.Fault}
	}
	return true
}

// End fails the requests that are open, and any later ones. Call it once, when the peer can answer no more.
func (c *Caller) End() { close(c.ended) }

// List requests every page of a list, and hands each to visit with the cursor that it answers.
func (c *Caller) List(ctx context.Context, method string, params []byte, visit func(cursor string, page []byte)) error {
	cursor, seen := "", map[string]bool{}
	for size := 0; len(seen) < maxPages && size < maxListSize; {
		ctx, cancel := context.WithTimeout(ctx, pageTime)
		page, err := c.Call(ctx, method, params)
		cancel()
		if err != nil {
			return err
		}
		visit(cursor, page)
		next := Get(page, "nextCursor")
		if cursor = Text(next); cursor == "" {
			return nil
		} else if seen[cursor] {
			return errors.New("its cursors go round in a circle")
		}
		seen[cursor], size, params = true, size+len(page), Set(params, "cursor", next)
	}
	return fmt.Errorf("it is past the limit of %d pages or %d MiB", maxPages, maxListSize>>20)
}
