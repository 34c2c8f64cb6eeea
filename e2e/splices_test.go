package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
)

// A splice is one argument that a real server puts into a command line.
type splice struct {
	unsafeserver.Splice
	Server string
	// InKey is set where the argument is an object, and its keys are meant.
	InKey bool
	// Everyday holds values that the server's users send.
	Everyday []string
}

// Arguments returns those of a call that puts value in the splice's place.
func (s splice) Arguments(value string) map[string]any {
	if s.InKey {
		return map[string]any{s.Argument: map[string]any{value: "on"}}
	}
	return map[string]any{s.Argument: value}
}

// splicingInGo returns the command of a Go server with the tools of presetSplices.
func splicingInGo(t *testing.T) []string {
	encoded, _ := json.Marshal(presetSplices())
	return []string{testkit.Build(t, unsafeserver.Package), string(encoded)}
}

// injections returns values that create the marker, each in some quoting context.
func injections() []string {
	const touch = "touch marker"
	return []string{
		"x; " + touch + "; :", "x\n" + touch + "\n:", "$(" + touch + ")", "`" + touch + "`", "x>marker",
		`x"; ` + touch + `; : "`, "x'; " + touch + "; : '", `x \"; ` + touch + "; #",
	}
}

// presetSplices returns the places where the servers with a preset splice arguments.
// Where many tools treat an argument alike, one stands for all.
func presetSplices() []splice {
	const stub = unsafeserver.Stub
	var (
		bare    = stub + `{}`
		single  = stub + `'{}'`
		double  = stub + `"{}"`
		escaped = stub + `"{escaped}"`
		flag    = stub + `--key={quoted}`
		inBash  = `bash -c '` + stub + `{}'`

		prose = []string{"Q&A (part 2); notes | 50$", "Hi,\n\nshe said \"it's done\"!\n", "会議の資料"}
		files = []string{"/media/Tom & Jerry (1940).mp4", "Don't Look Up [1080p]; cut.mkv"}
	)
	var all []splice
	add := func(server, tool, arguments string, line string, everyday ...string) {
		for argument := range strings.FieldsSeq(arguments) {
			name, inKey := strings.CutSuffix(argument, ".keys")
			all = append(all, splice{unsafeserver.Splice{Tool: tool, Argument: name, Line: line}, server, inKey, everyday})
		}
	}

	add("ai-sdlc", "check_issue", "repo", bare, "owner/name.js", "")
	add("ai-sdlc", "check_pr_status", "repo", bare, "git.example.test/owner/name")

	add("atxp", "atxp_email_read", "message_id", bare, "msg_01H-9@mail")
	add("atxp", "atxp_phone_read_call", "call_id", bare, "call_7")
	add("atxp", "atxp_phone_register", "area_code", bare, "415", "")
	add("atxp", "atxp_email_claim_username", "username", bare, "kim.lee")
	add("atxp", "atxp_login", "connection_string", double, "https://example.test?token=a&account=b")
	add("atxp", "atxp_phone_send_sms", "to media", double, "+1 (555) 010-0100", "https://example.test/a.png?w=1&h=2")
	add("atxp", "atxp_email_send", "subject body", escaped, prose...)
	add("atxp", "atxp_search", "query", escaped, prose...)
	add("atxp", "atxp_image", "prompt", escaped, prose...)
	add("atxp", "atxp_phone_call", "instruction", escaped, prose...)
	add("atxp", "atxp_phone_configure_voice", "agent_name voice_description", escaped, prose...)
	add("atxp", "atxp_contacts_edit", "id", bare, "c_12")
	add("atxp", "atxp_contacts_edit", "phone email", double, "Desk <desk@example.test>")
	add("atxp", "atxp_contacts_edit", "name notes", escaped, prose...)

	add("droidmind", "android-app", "package activity extras.keys", bare, "com.example.app", ".MainActivity")
	add("droidmind", "android-ui", "package activity extras.keys", bare, "com.example.app")
	add("droidmind", "android-ui", "text", single, "Q&A costs $5; ok?")
	add("droidmind", "android-diag", "package_or_pid", bare, "com.example.app:remote", "4711")
	add("droidmind", "android-file", "path", bare, "/sdcard/DCIM/")
	add("droidmind", "android-file", "device_path", single, "/sdcard/Tom & Jerry (1).jpg")
	add("droidmind", "android-log", "package buffer format_type", bare, "main,crash")
	add("droidmind", "android-log", "filter_expr", bare, "ActivityManager:I *:S", "")

	add("esp-mcp", "create_esp_project", "project_path project_name", inBash, "/home/kim/esp/blink-2")
	add("esp-mcp", "setup_project_esp_target", "target idf_path", inBash, "esp32c3")
	add("esp-mcp", "flash_esp_project", "port", inBash, "/dev/ttyUSB0", "COM3", "")
	add("esp-mcp", "run_esp_idf_install", "idf_path", inBash, "/opt/esp-idf-v5.2", "")
	add("esp-mcp", "build_esp_project", "sdkconfig_defaults", `bash -c '`+stub+`"{}"'`, "sdkconfig.defaults;sdkconfig.ci")
	add("esp-mcp", "run_pytest", "test_path idf_path", inBash, "tests/test_a.py::test_b")
	add("esp-mcp", "run_pytest", "pytest_args", inBash, "-v --target=esp32 -k blink", "")

	add("hagent", "hagent.arduino", "args", bare, "--fqbn arduino:avr:uno -p /dev/ttyACM0 blink", "")
	add("hagent", "hagent.esp32", "args", bare, "-p /dev/ttyUSB0 flash")

	add("kali-gpt", "nmap_scan", "target", bare, "192.0.2.0/24", "2001:db8::1")
	add("kali-gpt", "nmap_scan", "ports", bare, "22,80,8000-8100", "")
	add("kali-gpt", "masscan_scan", "ports rate", bare, "1000")
	add("kali-gpt", "gobuster_scan", "url wordlist extensions", bare, "https://example.test:8443/a#b", "/usr/share/words.txt")
	add("kali-gpt", "sqlmap_scan", "url", double, "https://example.test/a?id=1&b=2")
	add("kali-gpt", "sqlmap_scan", "level", bare, "3")
	add("kali-gpt", "enum4linux_scan", "options", bare, "-U -S", "-p 80,443")
	add("kali-gpt", "smbclient_list", "username password", bare, "P@ss!w0rd%")
	add("kali-gpt", "theharvester_scan", "domain sources", bare, "example.test")
	add("kali-gpt", "searchsploit_search", "query", bare, "apache 2.4")

	add("mcp-ffmpeg", "get-video-info", "videoPath", double, files...)
	add("mcp-ffmpeg", "resize-video", "videoPath", double, files...)
	add("mcp-ffmpeg", "resize-video", "outputDir", stub+`"{}/out.mp4"`, "/media/R&D clips", "5$")
	add("mcp-ffmpeg", "extract-audio", "videoPath outputDir", double, files...)

	add("sf-mcp", "sf_data_query", "query", flag, "SELECT Id, COUNT(Name) FROM Account WHERE Name LIKE 'A%' AND Size > 5")
	add("sf-mcp", "sf_data_query", "target-org", flag, "kim@example.test.dev", "My Org")
	add("sf-mcp", "sf_create", "description", flag, append(prose, "#1", "")...)
	return all
}
