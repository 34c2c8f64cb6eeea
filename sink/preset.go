package sink

// A Preset is a ready config, with the weaknesses that it answers.
type Preset struct {
	Config Config
	CVEs   []string
	CWEs   []string
	OWASP  []string // entries of the OWASP MCP Top 10
}

// DefaultPreset screens every argument in [Warn] mode, so adopting it breaks no
// call. Add the free text that it flags to Config.FreeTextArgs, then set
// Config.Mode to [Deny].
func DefaultPreset() Preset {
	return Preset{
		Config: Config{Mode: Warn, ScreenAllStrArgs: true},
		CVEs: []string{
			"CVE-2026-117558", // ai-sdlc
			"CVE-2026-117559", // DroidMind
			"CVE-2026-117560", // ATXP
			"CVE-2026-117561", // sf-mcp
			"CVE-2026-117567", // esp-mcp
			"CVE-2026-117568", // mcp-ffmpeg
			"CVE-2026-117569", // Kali-GPT
			"CVE-2026-117573", // hagent
			"CVE-2026-59176",  // functype-mcp-server, whose version needs InstallerArgs
		},
		CWEs:  []string{"CWE-78", "CWE-829"},
		OWASP: []string{"MCP05"},
	}
}
