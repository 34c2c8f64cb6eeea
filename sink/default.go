package sink

import "github.com/sinkguard/sinkguard/internal/rules/preset"

// A Preset is a ready-made config, with the vulnerabilities that it addresses.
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
	p := Preset{
		Config: Config{Mode: Warn, ScreenAllStrArgs: true},
		CWEs:   []string{"CWE-78", "CWE-829"},
		OWASP:  []string{"MCP05"},
	}
	for _, known := range preset.All() {
		if known.CVE != "" {
			p.CVEs = append(p.CVEs, known.CVE)
		}
	}
	return p
}
