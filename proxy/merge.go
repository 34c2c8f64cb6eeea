package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os/exec"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/server"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/stdio"
	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/proxy/internal/merge"
	"github.com/sinkguard/sinkguard/sink"
)

// A Server is one upstream of [Merge]. Name, Command and Guard are required. The
// fields mean what they do in [Config]. Replaces and Filter match a tool's own name
// or its prefixed one; for Guard to do so too, set [sink.Config.ToolPrefix].
type Server struct {
	// Name and "__" stand before the names of the server's tools and prompts. Each
	// character that a tool's name may not have becomes "_" there.
	Name string
	// Command returns a new command for each start.
	Command   func() *exec.Cmd
	Guard     *sink.Guard
	Watch     sink.Mode
	WatchWith string
	Confine   *Confinement
	Replaces  []string // a name that the server does not list is an unknown tool
	Filter    Filter
	Reload    func() *Rules
	OnTools   func(definitions [][]byte)
}

// Merge serves several upstreams as one, and ends as [Run] does.
// A tool whose prefixed name is over 64 characters is listed under a shorter one. It speaks the
// revisions that open with initialize. A server that stops is restarted, and no
// call is sent twice.
//
// cfg's Command, Watch, Confine, Replaces and OnTools must be unset, and its Guard and WatchWith are not used.
// Its Name, Filter and Reload concern only Tools, which keep their plain names.
func Merge(ctx context.Context, cfg Config, servers ...Server) error {
	if err := checkServers(cfg, servers); err != nil {
		return err
	}
	restore, err := cfg.complete()
	if err != nil {
		return err
	}
	defer restore()

	var merged []merge.Server
	for _, s := range servers {
		serve := func(ctx context.Context, in io.Reader, out io.Writer) error {
			return Run(ctx, s.config(cfg, in, out))
		}
		merged = append(merged, merge.Server{Name: s.Name, Serve: serve})
	}
	if cfg.Tools != nil {
		names := slices.AppendSeq([]string{}, maps.Keys(cfg.Tools.ListTools()))
		serve := func(ctx context.Context, in io.Reader, out io.Writer) error { return serveAdded(ctx, cfg, in, out) }
		merged = append(merged, merge.Server{Name: cfg.Name, Plain: names, Serve: serve})
	}
	return merge.Run(ctx, merge.Config{Servers: merged, In: cfg.Stdin, Out: cfg.Stdout, Audit: cfg.Audit, Log: cfg.Log})
}

func checkServers(cfg Config, servers []Server) error {
	switch {
	case cfg.Command != nil || cfg.Watch != "" || cfg.Confine != nil || cfg.Replaces != nil || cfg.OnTools != nil:
		return errors.New("proxy: Merge takes Command, Watch, Confine, Replaces and OnTools from each Server")
	case cfg.Tools == nil && !cfg.Filter.empty():
		return errors.New("proxy: in Merge, the Filter of Config covers only Tools; give each Server its own")
	}
	var names []string
	for _, s := range servers {
		if s.Command == nil || s.Guard == nil {
			return fmt.Errorf("proxy: server %q needs a Command and a Guard", s.Name)
		}
		if err := s.Filter.validate(); err != nil {
			return err
		}
		names = append(names, s.Name)
	}
	if err := rules.CheckServerNames(names); err != nil {
		return fmt.Errorf("proxy: %w", err)
	}
	return nil
}

// config returns the configuration of one run of s.
func (s Server) config(cfg Config, in io.Reader, out io.Writer) Config {
	cfg.Name, cfg.Command, cfg.Guard, cfg.Filter, cfg.OnTools = s.Name, s.Command(), s.Guard, s.Filter, s.OnTools
	cfg.Reload, cfg.Confine, cfg.WatchWith = s.Reload, s.Confine, s.WatchWith
	cfg.Watch, cfg.Stdin, cfg.Stdout, cfg.prefix = s.Watch, in, out, rules.ToolPrefix(s.Name)
	for _, name := range s.Replaces {
		cfg.Replaces = append(cfg.Replaces, strings.TrimPrefix(name, cfg.prefix))
	}
	if cfg.Replaces == nil {
		cfg.Tools = nil
	}
	return cfg
}

// serveAdded serves cfg.Tools until ctx is done, as a relay whose upstream has nothing.
func serveAdded(ctx context.Context, cfg Config, in io.Reader, out io.Writer) (err error) {
	if cfg.Guard, err = sink.New(sink.Config{Mode: sink.Deny}); err != nil { // for that upstream, which gets no call
		return err
	}
	cfg.Stdout = out
	r, err := newRelay(ctx, cfg)
	if err != nil {
		return err
	}
	defer r.close()
	near, far := net.Pipe()
	defer func() { _ = near.Close() }()
	r.connect(near)
	go func() { _ = jsonrpc.ReadLines(r.ctx, near, r.fromUpstream) }()
	go func() {
		_ = jsonrpc.ReadLines(r.ctx, in, r.fromClient)
		r.session.Questions.End()
	}()
	return stdio.Serve(ctx, server.NewMCPServer(cfg.Name, "", server.WithToolCapabilities(false)), nil, far, far)
}
