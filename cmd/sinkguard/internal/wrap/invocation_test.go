package wrap

import (
	"strings"
	"testing"
)

func TestRecognizeTellsOurProgramFromAnArgument(t *testing.T) {
	for line, want := range map[string]string{
		"sinkguard --config c.yaml serve":                      "serve",
		"/opt/sg serve --root /src":                            "serve",
		`C:\Windows\CMD.EXE /d /c sinkguard.exe serve`:         "serve",
		"sudo -u me env A=1 /usr/bin/sinkguard serve":          "serve",
		"wsl -d Ubuntu -- sinkguard serve":                     "serve",
		"ssh -p 22 host sinkguard serve":                       "serve",
		"docker run -i --rm -v /a:/b example/sinkguard serve":  "serve",
		"docker exec -i box sinkguard serve":                   "serve",
		"go run ./cmd/sinkguard serve":                         "serve",
		"env sinkguard proxy npx server":                       "proxy",
		"my-launcher sinkguard proxy --name a -- npx server":   "proxy",
		"my-launcher sinkguard proxy --servers s.json":         "proxy",
		"sinkguard proxy -- node /src/sinkguard serve":         "proxy",
		"node /src/sinkguard serve":                            "",
		"node server.js /src/sinkguard proxy":                  "",
		"node server.js /src/sinkguard proxy 8080":             "",
		"uv --directory /src/sinkguard serve":                  "",
		"npx -y notes --repo /opt/sg --quiet serve":            "",
		"npx sinkguard-notes serve":                            "",
		`cmd /c npx notes C:\src\sinkguard serve`:              "",
		"env -C /src/sinkguard serve":                          "",
		"ssh sinkguard serve":                                  "",
		"docker run -i example/notes --dir /a/sinkguard serve": "",
		"env -u": "",
	} {
		if inv, _ := recognize(strings.Fields(line), "/opt/sg"); inv.command != want {
			t.Errorf("%s: read as sinkguard %q, want %q", line, inv.command, want)
		}
	}
}

func TestAPresetIsFoundBehindALauncher(t *testing.T) {
	for line, want := range map[string]string{
		"cmd /c npx.cmd -y sf-mcp@latest":                       "sf-mcp",
		"env A=1 npx -y @wonderwhy-er/desktop-commander":        "desktop-commander",
		"docker run -i --rm -v /a:/b mcp/desktop-commander:0.2": "desktop-commander",
		"docker run -v /src/sf-mcp:/src mcp/filesystem":         "",
		"${NODE:-node} /a/.bin/mcp-server-commands":             "mcp-server-commands",
		"sh -c cd /a && npx -y sf-mcp":                          "sf-mcp",
		"sh -c cd /a/sf-mcp && npx -y notes":                    "",
		"env":                                                   "",
	} {
		argv := strings.Fields(line)
		if argv[0] == "sh" {
			argv = strings.SplitN(line, " ", 3)
		}
		if got, _ := presetOf(argv); got.Name != want {
			t.Errorf("%q is taken for %q, want %q", line, got.Name, want)
		}
	}
}
