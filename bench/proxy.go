//go:build linux

package main

import (
	"fmt"
	"slices"
	"time"
)

// The fixture's two echo servers.
const (
	mcpGo = "mcp-go"
	bare  = "bare"
)

// These servers start a shell for each message, and answer every request alike.
const (
	nodeStarter = `require("readline").createInterface({input: process.stdin}).on("line", (line) => {
		const {id, params} = JSON.parse(line);
		if (id === undefined) return;
		const serverInfo = String(require("child_process").execSync("echo " + params.arguments?.text));
		console.log(JSON.stringify({jsonrpc: "2.0", id, result: {serverInfo}}));
	})`
	pythonStarter = `import json, subprocess, sys
for m in map(json.loads, sys.stdin):
	if "id" in m:
		out = subprocess.check_output("echo %s" % m["params"].get("arguments", {}).get("text"), shell=True, text=True)
		print(json.dumps({"jsonrpc": "2.0", "id": m["id"], "result": {"serverInfo": out}}), flush=True)`
)

var proxyCases = []benchCase{
	{"proxy/small", func() { compareEcho("64 B", 64, proxy(mcpGo), "byte relay", relay(mcpGo), 1.5) }},
	{"proxy/large", func() { compareEcho("64 KiB each way", 64<<10, proxy(mcpGo), "direct", direct(), 2) }},
	{"proxy/bare-small", func() {
		compareEcho("64 B, server that does no work", 64, proxy(bare), "byte relay", relay(bare), noTarget)
	}},
	{"proxy/bare-large", func() {
		compareEcho("64 KiB each way, server that does no work", 64<<10, proxy(bare),
			"byte relay", relay(bare), noTarget)
	}},
	{"proxy/start", func() {
		compareExtra("Proxy start to first reply", firstReply(plain), "direct", firstReply(direct), 15*time.Millisecond)
	}},
	{"proxy/confined-start", func() {
		compareExtra("The same with `--confine`", firstReply(confined), "without", firstReply(plain),
			25*time.Millisecond)
	}},
	{"proxy/confined-call", func() { compareEcho("64 B, with `--confine`", 64, confined(), "without", plain(), 1.05) }},
	{"proxy/memory", proxyMemory},
	{"hook/node", func() { compareHooked("Node", "node", "-e", nodeStarter) }},
	{"hook/python", func() { compareHooked("Python", "python3", "-c", pythonStarter) }},
}

func proxy(kind string, flags ...string) *server {
	sinkguard := []string{programs + "sinkguard", "proxy"}
	return connect(slices.Concat(sinkguard, flags, []string{"--", programs + "fixture", kind})...)
}

func plain() *server    { return proxy(mcpGo) }
func confined() *server { return proxy(mcpGo, "--confine") }
func direct() *server   { return connect(programs+"fixture", mcpGo) }
func relay(kind string) *server {
	return connect(programs+"fixture", "relay", programs+"fixture", kind)
}

func echoCall(size int) (call []byte, text string) {
	text = prose(size)
	return toolCall("echo", `{"text":"`+text+`"}`), text
}

func compareEcho(work string, size int, ours *server, baseline string, theirs *server, limit float64) {
	call, text := echoCall(size)
	compare("Proxy round trip, "+work, ours.trial(call, text), baseline, theirs.trial(call, text), limit)
}

func firstReply(connect func() *server) trial {
	return func() elapsed {
		defer stopAll()
		start := time.Now()
		connect()
		return since(start)
	}
}

// proxyMemory measures proxies that have listed the tools and passed a call.
func proxyMemory() {
	const limit = memory(25e6)
	var samples []memory
	for range minRounds {
		s := plain()
		s.ask(request("tools/list", "{}"), "echo")
		s.ask(echoCall(64))
		time.Sleep(*budget / 10)
		samples = append(samples, s.memory("VmRSS"))
		stopAll()
	}
	idle := median(samples)
	fmt.Println(row{"Proxy memory when idle", idle.String(), "", "", idle.String(), "≤ " + limit.String(),
		idle <= limit})
}

// compareHooked measures what a hook and the comparison add to a call that starts a shell.
func compareHooked(runtime string, command ...string) {
	config := write(programs+"home/hooks.yaml", "proxy: {watch_with: runtime}")
	with := func(flag string) trial {
		s := connect(append([]string{programs + "sinkguard", "proxy", "--config", config, flag, "env"}, command...)...)
		return s.trial(toolCall("echo", `{"text":"owner/name"}`), "owner/name")
	}
	compareExtra("A shell started under "+runtime+"'s hook", with("--watch"), "no watch", with("--watch=false"),
		2*time.Millisecond)
}
