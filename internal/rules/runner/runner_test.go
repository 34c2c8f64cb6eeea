package runner

import (
	"strings"
	"testing"
)

func TestCommand(t *testing.T) {
	for line, want := range map[string]string{
		"npx|-y|a":                              "npx -y a",
		"env|A=1|./server|--pm|npx":             "./server --pm npx",
		"sh|-c|cd /src/node && npx -y 'a'":      "npx -y a",
		"sh|-c|cd /src/npx && node s.js":        "node s.js",
		"sh|-c|export P=/usr/bin/npx; ./server": "./server",
		"bash|-lc|A=1 exec env B=2 uvx a":       "uvx a",
		"sh|-c|./server; npx a":                 "sh -c ./server; npx a",
		"sh|-c| ":                               "sh -c  ",
	} {
		if got := strings.Join(Command(strings.Split(line, "|")), " "); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
