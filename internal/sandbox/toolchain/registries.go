package toolchain

import (
	"cmp"
	"os"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// publicSetting matches a section's head, or a line that names a registry and holds no password.
var publicSetting = text.LazyRegexp(
	`^\s*(\[\w+\]|(@[\w.-]+:)?(registry|(extra-)?index-url|trusted-host|ignore-scripts|legacy-peer-deps)\s*=[^@?]*)$`)

// RegistrySettings returns the user's settings for npm and pip without their tokens, by the
// variable that names such a file. It leaves out a file that commands may read whole.
func RegistrySettings(readable func(path string) bool) map[string][]byte {
	settings := map[string][]byte{}
	for variable, path := range map[string]string{
		"npm_config_userconfig": "~/.npmrc",
		"PIP_CONFIG_FILE":       cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config") + "/pip/pip.conf",
	} {
		path = workspace.Abs("/", path)
		data, err := os.ReadFile(path)
		if err != nil || readable(path) {
			continue
		}
		for line := range strings.Lines(text.Decode(data)) {
			if line = strings.TrimSpace(line); publicSetting().MatchString(line) {
				settings[variable] = append(settings[variable], line+"\n"...)
			}
		}
	}
	return settings
}
