//go:build linux

package main

import (
	"errors"
	"slices"
	"time"
)

// The fixture's two echo servers.
const (
	mcpGo = "mcp-go"
	bare  = "bare"
)

var proxyCases = []benchCase{
	{"proxy/small", func(r *rig) ([]row, error) { return r.againstRelay("Proxy round trip, 64 B", mcpGo, 64, 1.5) }},
	{"proxy/large", func(r *rig) ([]row, error) {
		call, text := echoCall(64 << 10)
		return compare("Proxy round trip, 64 KiB each way", r.proxy(mcpGo).trial(call, text),
			"direct", r.connect(r.path("fixture"), mcpGo).trial(call, text), 2)
	}},
	{"proxy/bare-small", func(r *rig) ([]row, error) {
		return r.againstRelay("Proxy round trip, 64 B, server that does no work", bare, 64, noTarget)
	}},
	{"proxy/bare-large", func(r *rig) ([]row, error) {
		return r.againstRelay("Proxy round trip, 64 KiB each way, server that does no work", bare, 64<<10, noTarget)
	}},
	{"proxy/start", func(r *rig) ([]row, error) {
		return r.compareStarts("Proxy start to first reply", func() *server { return r.proxy(mcpGo) },
			"direct", func() *server { return r.connect(r.path("fixture"), mcpGo) }, elapsed(15*time.Millisecond))
	}},
	{"proxy/confined-start", func(r *rig) ([]row, error) {
		return r.compareStarts("The same with `--confine`", func() *server { return r.proxy(mcpGo, "--confine") },
			"without", func() *server { return r.proxy(mcpGo) }, elapsed(25*time.Millisecond))
	}},
	{"proxy/confined-call", func(r *rig) ([]row, error) {
		call, text := echoCall(64)
		return compare("Proxy round trip, 64 B, with `--confine`", r.proxy(mcpGo, "--confine").trial(call, text),
			"without", r.proxy(mcpGo).trial(call, text), 1.05)
	}},
	{"proxy/memory", proxyMemory},
}

func (r *rig) proxy(kind string, flags ...string) *server {
	return r.connect(slices.Concat([]string{r.path("sinkguard"), "proxy"}, flags, []string{"--", r.path("fixture"), kind})...)
}

func echoCall(size int) (call []byte, text string) {
	text = prose(size)
	return toolCall("echo", `{"text":"`+text+`"}`), text
}

func (r *rig) againstRelay(work, kind string, size int, limit float64) ([]row, error) {
	call, text := echoCall(size)
	relay := r.connect(r.path("fixture"), "relay", r.path("fixture"), kind)
	return compare(work, r.proxy(kind).trial(call, text), "byte relay", relay.trial(call, text), limit)
}

func (r *rig) compareStarts(work string, ours func() *server, baseline string, theirs func() *server, limit elapsed) ([]row, error) {
	firstReply := func(connect func() *server) trial {
		return func() (elapsed, error) {
			defer r.stopAll()
			start := time.Now()
			s := connect()
			return since(start), s.err
		}
	}
	medians, err := interleave(firstReply(ours), firstReply(theirs))
	if err != nil {
		return nil, err
	}
	return []row{moreRow(work, medians[0], baseline, medians[1], limit)}, nil
}

// proxyMemory measures proxies that have listed the tools and passed a call.
func proxyMemory(r *rig) ([]row, error) {
	const limit = memory(25e6)
	var samples []memory
	for range minRounds {
		s := r.proxy(mcpGo)
		_, listErr := s.ask(request("tools/list", "{}"), "echo")
		_, callErr := s.ask(echoCall(64))
		if err := errors.Join(listErr, callErr); err != nil {
			return nil, err
		}
		time.Sleep(*budget / 10)
		samples = append(samples, s.memory(resident))
		r.stopAll()
	}
	idle := median(samples)
	return []row{{
		work: "Proxy memory when idle", ours: idle.String(),
		result: idle.String(), target: "≤ " + limit.String(), holds: idle <= limit,
	}}, nil
}
