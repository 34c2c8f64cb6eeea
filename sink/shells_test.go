package sink_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

func TestShells(t *testing.T) {
	for _, tt := range []struct {
		rules, tool, argument, value string
		posix, cmd                   bool // it passes
	}{
		{"presets: [atxp]", "atxp_email_send", "subject", `a" & calc & "b`, true, false},
		{"presets: [atxp]", "atxp_email_send", "subject", "%TOKEN%", true, false},
		{"presets: [atxp]", "atxp_email_send", "subject", "Q&A costs $50", false, true},
		{"presets: [mcp-ffmpeg]", "resize-video", "videoPath", `\\nas\Tom & Jerry.mp4`, false, true},
		{"presets: [sf-mcp]", "resources/read", "uri", "sf://topics/a?b=1&calc=1", true, false},
		{"shell_args: [uri]", "resources/read", "uri", "https://a.test/a%20b%20c?d=1&e=2", true, true},
		{"shell_args: [a]", "t", "a", "%TOKEN%", true, false},
		// The device's shell reads these, whatever the host has.
		{"presets: [droidmind]", "android-app", "package", "a;id", false, false},
		{"presets: [droidmind]", "android-ui", "text", `50% & "more" %A%`, true, true},
		// The host's shell starts bash.
		{"presets: [esp-mcp]", "run_pytest", "test_path", "a;id", false, false},
		{"presets: [esp-mcp]", "run_pytest", "test_path", "%TOKEN%", true, false},
	} {
		for shell, want := range map[string]bool{"posix": tt.posix, "cmd": tt.cmd} {
			guard, err := sink.New(parse(t, tt.rules, "shells: ["+shell+"]"))
			if err != nil {
				t.Fatal(err)
			}
			arguments, _ := json.Marshal(map[string]string{tt.argument: tt.value})
			d := guard.Check(tt.tool, arguments)
			if d.Allowed != want || !d.Allowed && (len(d.FixHints) == 0 || d.FixHints[0] == "") {
				t.Errorf("%+v under %s: got %+v", tt, shell, d)
			}
		}
	}
	if _, err := sink.New(parse(t, "shells: [powershell]", "")); err == nil ||
		!strings.Contains(err.Error(), "posix or cmd") {
		t.Errorf("got %v", err)
	}
}
