package preset

import (
	"strings"
	"testing"
)

func TestEachPresetDescribesItself(t *testing.T) {
	if len(All()) < 9 {
		t.Fatalf("only %v are embedded", Names())
	}
	for _, p := range All() {
		if p.Server == "" || !strings.HasPrefix(p.CVE, "CVE-") && !p.JudgesCommands() ||
			p.Runtime == "" || len(p.Programs) == 0 || len(p.Tools) == 0 {
			t.Errorf("%s lacks a header comment", p.Name)
		}
	}
}

func TestUnknownNameListsTheKnown(t *testing.T) {
	_, err := Lookup("ffmpeg")
	if err == nil || !strings.Contains(err.Error(), strings.Join(Names(), ", ")) {
		t.Errorf("got %v", err)
	}
}

func TestForCommand(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @ai-sdlc/plugin-mcp-server@0.31.2":                          "ai-sdlc",
		"uvx --from git+https://github.com/hyperb1iss/droidmind droidmind":  "droidmind",
		"uvx droidmind==0.4.0 --transport stdio":                            "droidmind",
		"python -m droidmind.server":                                        "droidmind",
		"node /home/u/.gemini/extensions/atxp/dist/index.js":                "atxp",
		"node /src/atxp/dist/server.bundle.js":                              "atxp",
		"npx @atxp/gemini-cli-extension":                                    "atxp",
		"npx atxp@latest":                                                   "",
		"/usr/local/bin/sfmcp /home/u/project":                              "sf-mcp",
		"npx -y codefriar/sf-mcp /home/u/project":                           "sf-mcp",
		`npx.cmd -y sf-mcp@latest`:                                          "sf-mcp",
		`node.exe C:\src\mcp-ffmpeg\mcp-ffmpeg.js`:                          "mcp-ffmpeg",
		"npx -y @smithery/cli@latest run @bitscorp-mcp/mcp-ffmpeg":          "mcp-ffmpeg",
		"/usr/bin/uv --directory /src/esp-mcp run main.py":                  "esp-mcp",
		"python3 /opt/kali-gpt/kali_gpt/tools/mcp_server.py":                "kali-gpt",
		"uv run python /src/hagent/mcp/hagent-mcp-server.py":                "hagent",
		"npx functype-mcp-server":                                           "functype",
		"npx -y @wonderwhy-er/desktop-commander@latest":                     "desktop-commander",
		"node /src/DesktopCommanderMCP/dist/index.js":                       "desktop-commander",
		"npx mcp-server-commands --verbose":                                 "mcp-server-commands",
		"uvx sf-mcp":                                                        "",
		"npx mcp-ffmpeg-helper":                                             "",
		"npx -y @modelcontextprotocol/server-filesystem /home/u/src/sf-mcp": "",
		"": "",
	} {
		if got, _ := ForCommand(strings.Fields(line)); got.Name != want {
			t.Errorf("%q is taken for %q, want %q", line, got.Name, want)
		}
	}
}

func TestForTools(t *testing.T) {
	for tools, want := range map[string]string{
		"resize-video get-video-info":         "mcp-ffmpeg",
		"read_file write_file list_directory": "",
		"sf_data_query":                       "sf-mcp",
		"check_issue create_issue get_file":   "",
		"":                                    "",
	} {
		if got, _ := ForTools(strings.Fields(tools)); got.Name != want {
			t.Errorf("%q are taken for %q, want %q", tools, got.Name, want)
		}
	}
}
