package clientconfig

// A client is a program that starts MCP servers.
type client struct {
	name string
	// user holds the paths of the user's own files. Each starts with a root that [roots] resolves, and may
	// have wildcards. Where a variable moves a file, the usual place is listed too, since a client that is
	// started from the desktop may not see the variable.
	user []string
	// project holds the paths of a project's files.
	project []string
	// tables holds the dotted paths under which the client lists servers. "*" is a project's directory, and ""
	// the top level.
	tables []string
}

const claudeCode = "Claude Code"

var mcpServers = []string{"mcpServers"}

var clients = []client{{
	name: "Claude Desktop",
	user: []string{
		"APP/Claude/claude_desktop_config.json",
		"$LOCALAPPDATA/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
	},
	tables: mcpServers,
}, {
	name:    claudeCode,
	user:    []string{"$CLAUDE_CONFIG_DIR/.claude.json", "~/.claude.json"},
	project: []string{".mcp.json"},
	tables:  []string{"mcpServers", "projects.*.mcpServers"},
}, {
	name:    "Cursor",
	user:    []string{"~/.cursor/mcp.json"},
	project: []string{".cursor/mcp.json"},
	tables:  mcpServers,
}, {
	name:    "VS Code",
	user:    []string{"VSCODE/User/mcp.json", "VSCODE/User/profiles/*/mcp.json"},
	project: []string{".vscode/mcp.json"},
	tables:  []string{"servers", "mcp.servers", "settings.mcp.servers"}, // also in settings and workspace files
}, {
	name:    "Copilot",
	user:    []string{"$COPILOT_HOME/mcp-config.json", "~/.copilot/mcp-config.json"},
	project: []string{".github/mcp.json"},
	tables:  []string{"mcpServers", ""},
}, {
	name:    "Gemini CLI",
	user:    []string{"$GEMINI_CLI_HOME/.gemini/settings.json", "~/.gemini/settings.json"},
	project: []string{".gemini/settings.json"},
	tables:  mcpServers,
}, {
	name:    "Zed",
	user:    []string{"CONFIG/zed/settings.json", "$APPDATA/Zed/settings.json"},
	project: []string{".zed/settings.json"},
	tables:  []string{"context_servers"},
}, {
	name:    "Codex",
	user:    []string{"$CODEX_HOME/config.toml", "~/.codex/config.toml"},
	project: []string{".codex/config.toml"},
	tables:  []string{"mcp_servers"},
}, {
	name:    "opencode",
	user:    []string{"CONFIG/opencode/opencode.json", "CONFIG/opencode/opencode.jsonc"},
	project: []string{"opencode.json", "opencode.jsonc"},
	tables:  []string{listCommandTable},
}, {
	name: "Cline",
	user: []string{
		"$CLINE_DIR/data/settings/cline_mcp_settings.json", "~/.cline/data/settings/cline_mcp_settings.json",
		"VSCODE/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
	},
	tables: mcpServers,
}, {
	name:   "Goose",
	user:   []string{"CONFIG/goose/config.yaml", "$APPDATA/Block/goose/config/config.yaml"},
	tables: []string{"extensions"},
}, {
	name:    "Roo",
	user:    []string{"VSCODE/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"},
	project: []string{".roo/mcp.json"},
	tables:  mcpServers,
}, {
	name:   "Windsurf",
	user:   []string{"~/.codeium/windsurf/mcp_config.json"},
	tables: mcpServers,
}, {
	name:    "Kiro",
	user:    []string{"~/.kiro/settings/mcp.json"},
	project: []string{".kiro/settings/mcp.json"},
	tables:  mcpServers,
}, {
	name:    "Junie",
	user:    []string{"~/.junie/mcp/mcp.json"},
	project: []string{".junie/mcp/mcp.json"},
	tables:  mcpServers,
}}

// listCommandTable is the one table in which a command is a list that holds the arguments too.
const listCommandTable = "mcp"

// The names that clients give to the parts of an entry.
var (
	commandKeys = []string{"command", "cmd"}
	envKeys     = []string{"env", "environment", "envs"}
	urlKeys     = []string{"url", "httpUrl", "serverUrl", "uri"}
	nestingKeys = []string{"transport", "config"} // objects that may hold all of these
)
