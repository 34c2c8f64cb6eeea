package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/jsonrpc"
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
	cfg.sessionID = newSessionID()

	var merged []merge.Server
	for _, s := range servers {
		merged = append(merged,
			merge.Server{Name: s.Name, Serve: func(ctx context.Context, in io.Reader, out io.Writer) error {
				return Run(ctx, s.config(cfg, in, out))
			}})
	}
	if cfg.Tools != nil {
		merged = append(merged, merge.Server{
			Name:  cfg.Name,
			Plain: slices.AppendSeq([]string{}, maps.Keys(cfg.Tools.ListTools())),
			Serve: func(ctx context.Context, in io.Reader, out io.Writer) error {
				return serveAdded(ctx, cfg, in, out)
			},
		})
	}
	return merge.Run(ctx, merge.Config{
		Servers: merged, In: cfg.Stdin, Out: cfg.Stdout, Log: cmp.Or(cfg.Log, zap.NewNop()),
		OnUnreadable: func(tool string) {
			audit.Screened(cfg.Audit, audit.Call{Tool: tool}, sink.Decision{Verdict: sink.DenyUninspectable})
		},
		OnUndelivered: func(server string, call jsonrpc.Call) {
			audit.NotDelivered(cfg.Audit, audit.Call{Server: server, Tool: call.Tool, Arguments: call.Arguments})
		},
	})
}

func checkServers(cfg Config, servers []Server) error {
	switch {
	case cfg.Command != nil || cfg.Watch != "" || cfg.Confine != nil || cfg.Replaces != nil || cfg.OnTools != nil:
		return errors.New("proxy: Merge takes Command, Watch, Confine, Replaces and OnTools from each Server, not from Config")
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
func serveAdded(ctx context.Context, cfg Config, in io.Reader, out io.Writer) error {
	guard, err := sink.New(sink.Config{Mode: sink.Deny}) // for calls to that upstream, which gets none
	if err != nil {
		return err
	}
	cfg.Guard, cfg.Stdout = guard, out
	r, err := newRelay(ctx, cfg)
	if err != nil {
		return err
	}
	defer r.close()
	requests, toUpstream := io.Pipe()
	defer func() { _ = toUpstream.Close() }()
	r.toUpstream = jsonrpc.NewWriter(toUpstream)
	go func() {
		_ = r.read(requests, func(line []byte) {
			if m, _ := jsonrpc.Parse(jsonrpc.Trim(line)); m.IsRequest() {
				r.fromUpstream(append(emptyResponse(&m), '\n'))
			}
		}, func([]byte) {})
	}()
	go func() {
		_ = r.read(in, r.fromClient, r.rejectOutline)
		r.session.endInput()
	}()

	<-ctx.Done()
	r.calls.cancelAll()
	waitFor(r.calls.finished(), flushTimeout)
	return nil
}

// emptyResponse answers as a server that has no tools and nothing else.
func emptyResponse(m *jsonrpc.Message) []byte {
	switch m.Method {
	case string(mcp.MethodInitialize):
		return jsonrpc.Result(m.ID, jsonrpc.Set(nil, "protocolVersion", jsonrpc.Get(m.Params, "protocolVersion")))
	case methodList:
		return jsonrpc.Result(m.ID, []byte(`{"tools":[]}`))
	}
	return jsonrpc.Error(m.ID, mcp.METHOD_NOT_FOUND, "method not found")
}
