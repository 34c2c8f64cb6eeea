//go:build linux

package main

import (
	"bytes"
	"cmp"
	"embed"
	"io"
	"net/http"
	"strings"
	"time"
)

//go:embed peers/package.json peers/*.mjs
var peerFiles embed.FS

var peerCases = []benchCase{
	{"peer/supergateway-small", func() { compareSupergateway("64 B", 64) }},
	{"peer/supergateway-large", func() { compareSupergateway("64 KiB each way", 64<<10) }},
	{"peer/sandbox-runtime-echo", func() { compareSandboxRuntime("echo hi", "hi\n") }},
	{"peer/sandbox-runtime-pipeline", func() { compareSandboxRuntime("cat f | grep x | wc -l", "50\n") }},
}

func compareSandboxRuntime(script, output string) {
	peer := start("node", programs+"peers/sandbox-runtime.mjs").trial([]byte(script+"\n"), escaped(output))
	compare(label(script), serve().command(script, output), "sandbox-runtime", peer, noTarget)
}

// compareSupergateway speaks MCP's streamable HTTP to the peer, over a connection that stays open.
func compareSupergateway(work string, size int) {
	peer := start("node", programs+"peers/supergateway.mjs", "--stdio", programs+"fixture "+mcpGo,
		"--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none")
	peer.ask(nil, "http://127.0.0.1:")
	url, session := strings.TrimSpace(string(peer.reply)), ""
	post := func(message []byte, want ...string) elapsed {
		post := must(http.NewRequest(http.MethodPost, url, bytes.NewReader(message)))
		post.Header.Set("Content-Type", "application/json")
		post.Header.Set("Accept", "application/json, text/event-stream")
		if session != "" {
			post.Header.Set("Mcp-Session-Id", session)
		}
		start := time.Now()
		response, err := (&http.Client{Timeout: patience}).Do(post)
		check(err)
		body, took := must(io.ReadAll(response.Body)), since(start)
		check(response.Body.Close())
		session = cmp.Or(session, response.Header.Get("Mcp-Session-Id"))
		expect(body, want...)
		return took
	}
	post(initialize)
	post(initialized)
	call, text := echoCall(size)
	compare("Proxy round trip, "+work, plain().trial(call, text),
		"supergateway", func() elapsed { return post(call, text) }, noTarget)
}
