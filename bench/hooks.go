//go:build linux

package main

import (
	"os"
	"time"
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

var hookCases = []benchCase{
	{"hook/node", func(r *rig) ([]row, error) { return r.compareHooked("Node", "node", "-e", nodeStarter) }},
	{"hook/python", func(r *rig) ([]row, error) { return r.compareHooked("Python", "python3", "-c", pythonStarter) }},
}

// compareHooked measures what a hook and the comparison add to a call that starts a shell.
func (r *rig) compareHooked(runtime string, command ...string) ([]row, error) {
	config := r.path("home/hooks.yaml")
	if err := os.WriteFile(config, []byte("proxy: {watch_with: runtime}"), 0o600); err != nil {
		return nil, err
	}
	connect := func(flag string) *server {
		return r.connect(append([]string{r.path("sinkguard"), "proxy", "--config", config, flag, "env"}, command...)...)
	}
	call := toolCall("echo", `{"text":"owner/name"}`)
	hooked, plain := connect("--watch"), connect("--watch=false")
	medians, err := interleave(hooked.trial(call, "owner/name"), plain.trial(call, "owner/name"))
	if err != nil {
		return nil, err
	}
	return []row{moreRow("A shell started under "+runtime+"'s hook", medians[0], "no watch", medians[1],
		elapsed(2*time.Millisecond))}, nil
}
