package sink_test

import (
	"encoding/json"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

func TestURIs(t *testing.T) {
	tokens := mustNew(t, sink.Config{ScreenAllStrArgs: true})
	spliced := mustNew(t, sink.Config{Presets: []string{"sf-mcp"}})
	for _, tt := range []struct {
		uri             string
		tokens, spliced bool // whether it passes
	}{
		{"sf://topics/org/help", true, true},
		{"sf://topics/org/help?a=1&b=2", true, true},
		{"db://rows?q=two%20words&page.size=5&x-y=#top", true, true},
		{"file:///my%20notes/100%.txt", true, true},
		{"api://x?$top=1&$skip=2&filter%5Bname%5D=a", true, false},
		{"git://log?a=1&repo=owner/name", true, false},
		{"sf://topics/x?a=1&b=2/commands/reboot/help", true, false},
		{"sf://topics/a$IFS/help", true, false},
		{"sf://topics/a;touch$IFS$9marker;true/help", false, false},
		{"sf://topics/a%3Bid/help", false, false},
		{"sf://topics/%zz%24%28id%29/help", false, false},
		{"sf://topics/a%0Aid/help", false, false},
		{"sf://topics/a&b=2/help", false, false},
		{"sf://x?a=1&id", false, false},
		{"sf://x?a=1&&b=2", false, false},
		{"sf://x?a=1&b=2 id", false, false},
		{"sf://x?a=1&touch%20b=2", false, false},
	} {
		arguments, _ := json.Marshal(map[string]string{"uri": tt.uri})
		if d := tokens.Check("resources/read", arguments); d.Allowed != tt.tokens {
			t.Errorf("%s under the token screen: %+v", tt.uri, d)
		}
		if d := spliced.Check("resources/read", arguments); d.Allowed != tt.spliced {
			t.Errorf("%s under the preset: %+v", tt.uri, d)
		}
	}
}
