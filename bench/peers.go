//go:build linux

package main

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

//go:embed peers/package.json peers/*.mjs
var peerFiles embed.FS

var peerCases = []benchCase{
	{"peer/supergateway-small", supergatewayCase("64 B", 64)},
	{"peer/supergateway-large", supergatewayCase("64 KiB each way", 64<<10)},
	{"peer/sandbox-runtime-echo", sandboxRuntimeCase("echo hi", "hi\n")},
	{"peer/sandbox-runtime-pipeline", sandboxRuntimeCase("cat f | grep x | wc -l", "50\n")},
}

func installPeers(ctx context.Context, dir string) error {
	if err := os.CopyFS(dir, peerFiles); err != nil {
		return err
	}
	npm := exec.CommandContext(ctx, "npm", "install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
	npm.Dir = filepath.Join(dir, "peers")
	if out, err := npm.CombinedOutput(); err != nil {
		return fmt.Errorf("npm install: %w\n%s", err, out)
	}
	return nil
}

func sandboxRuntimeCase(script, output string) func(*rig) ([]row, error) {
	return func(r *rig) ([]row, error) {
		peer := r.start(r.command("node", r.path("peers/sandbox-runtime.mjs")))
		return compare("`execute_command`: `"+script+"`", r.serve().trial(execute(script), succeeded, escaped(output)),
			"sandbox-runtime", peer.trial([]byte(script+"\n"), escaped(output)), noTarget)
	}
}

func supergatewayCase(label string, size int) func(*rig) ([]row, error) {
	return func(r *rig) ([]row, error) {
		peer := r.start(r.command("node", r.path("peers/supergateway.mjs"), "--stdio", r.path("fixture")+" "+mcpGo,
			"--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none"))
		if _, err := peer.ask(nil, "http://127.0.0.1:"); err != nil {
			return nil, err
		}
		session := httpSession{url: strings.TrimSpace(string(peer.reply))}
		for _, message := range [][]byte{initialize, initialized} {
			if _, err := session.post(message); err != nil {
				return nil, err
			}
		}
		call, text := echoCall(size)
		return compare("Proxy round trip, "+label, r.proxy(mcpGo).trial(call, text),
			"supergateway", func() (elapsed, error) { return session.post(call, text) }, noTarget)
	}
}

// An httpSession speaks MCP's streamable HTTP over a connection that stays open.
type httpSession struct{ url, id string }

func (s *httpSession) post(message []byte, want ...string) (elapsed, error) {
	post, err := http.NewRequest(http.MethodPost, s.url, bytes.NewReader(message))
	if err != nil {
		return 0, err
	}
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Accept", "application/json, text/event-stream")
	if s.id != "" {
		post.Header.Set("Mcp-Session-Id", s.id)
	}
	start := time.Now()
	response, err := (&http.Client{Timeout: patience}).Do(post)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	took := since(start)
	if err != nil {
		return 0, err
	}
	if s.id == "" {
		s.id = response.Header.Get("Mcp-Session-Id")
	}
	return took, expect(body, want...)
}
