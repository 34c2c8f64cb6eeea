package upstream

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestElsewhere(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{
		"boxed":    "#!/usr/bin/env bash\nset -e\nTOKEN=$(pass x)\nexec docker run -i \\\n  image\n",
		"local":    "#!/bin/sh\ndocker start db >/dev/null\nnode server.js\n",
		"my tools": "#!/bin/sh\nif true; then\n  ssh host server 2>&1\nfi\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	// In these command lines "~" is a space within a word.
	for line, want := range map[string]string{
		"docker run -i --rm mcp/git":                              inContainer,
		`C:\Docker\Docker.EXE exec -i box server`:                 inContainer,
		"sudo -u me env A=1 /usr/bin/podman run -i image":         inContainer,
		"op run --env-file e -- docker run -i image":              inContainer,
		"aws-vault exec dev -- docker run -i image":               inContainer,
		"bash -lc cd~/a~&&~A=1~docker~run~-i~image":               inContainer,
		"cmd /c docker~run~-i~image":                              inContainer,
		"DIR/boxed":                                               inContainer,
		"bash DIR/boxed":                                          inContainer,
		"DIR/my~tools":                                            remotely,
		"ssh -p 22 host server":                                   remotely,
		"npx -y mcp-remote https://a.test/mcp":                    bridged,
		"cmd /c npx.cmd mcp-remote@0.1.16 https://a.test":         bridged,
		"npx -p mcp-remote@latest mcp-remote-client https://a":    bridged,
		"pnpm dlx mcp-remote https://a.test":                      bridged,
		"node /a/node_modules/mcp-remote/dist/proxy.js https://a": bridged,
		"uvx --from git+https://a.test/b mcp-proxy https://a":     bridged,
		"python3 -m mcp_proxy https://a.test":                     bridged,

		"DIR/local":                             "",
		"npx -y docker-mcp":                     "",
		"uvx mcp-server-docker":                 "",
		"npx -y server-filesystem /home/docker": "",
		"node server.js ssh":                    "",
		"node /src/mcp-remote-notes/index.js":   "",
		"sh -c docker~start~db;~exec~server":    "",
		"sh":                                    "",
		"sh -c server;~docker~compose~down":     "",
		"npx any-cli-server -- docker":          "",
		"env -u":                                "",
		"npx -p":                                "",
	} {
		argv := strings.Fields(line)
		for i := range argv {
			argv[i] = strings.NewReplacer("~", " ", "DIR", dir).Replace(argv[i])
		}
		if got := Elsewhere(argv); got != want {
			t.Errorf("%q: got %q, want %q", argv, got, want)
		}
	}
}
