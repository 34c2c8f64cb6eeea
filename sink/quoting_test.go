package sink_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

type contexts = map[string]sink.Quoting

func TestContextsOptionsAndPresets(t *testing.T) {
	const meta, option = "deny_shell_metachar", "deny_option"
	ffmpeg := []string{"mcp-ffmpeg"}
	for _, c := range []struct {
		name   string
		config sink.Config
		tool   string
		calls  map[string]string // verdict and argument, after "warn" if the call still runs
	}{{
		"nested values", sink.Config{QuotedArgs: contexts{"a": sink.Double}}, "t", map[string]string{
			`{"a": ["x; y", 1, true, null], "b": "$(x)"}`: "allow",
			`{"A": {"k": ["", "\u0022"]}}`:                meta + " A.k[1]",
			`{"a": {"$k": 1}}`:                            meta + " a",
		},
	}, {
		"keys", sink.Config{QuotedArgs: contexts{"a": sink.Single},
			QuotedKeys: contexts{"a": sink.Unquoted}}, "t", map[string]string{
			`{"a": {"k": "x y"}}`:    "allow",
			`{"a": " {\"x;y\": 1}"}`: meta + " a",
			`{"a": {"x y": ""}}`:     meta + " a",

			`{"a": "{\"k\": \"x; y\"}"}`:                 "allow",
			`{"a": "{\"x\\u003by\": \"\"}"}`:             meta + " a",
			`{"a": "{\"k\": \"\\u0027\"}"}`:              meta + " a",
			`{"a": "{\"k\": \"\\u0027\", \"k\": \"\"}"}`: meta + " a",
			`{"a": "{\"x;y\": NaN}"}`:                    meta + " a",
		},
	}, {
		// Python prints the list as ["'';id;''"], which ends the server's quotes.
		"a list in place of a string", sink.Config{Presets: []string{"kali-gpt"}}, "sqlmap_scan", map[string]string{
			`{"url": "http://a.test/?q='';id;''", "level": 3}`: "allow",
			`{"url": ["'';id;''"]}`:                            meta + " url",
			`{"url": {"'';id;''": 1}}`:                         meta + " url",
		},
	}, {
		"a path that is tidied", sink.Config{Presets: ffmpeg}, "extract-audio", map[string]string{
			`{"videoPath": "C:\\clips\\a.mp4"}`:           "allow",
			`{"videoPath": "a\\/", "outputDir": ";id;#"}`: meta + " videoPath",
		},
	}, {
		"a renamed tool", sink.Config{Presets: []string{"hagent"}}, "hagent_esp32", map[string]string{
			`{"api": "idf", "args": "-p /dev/ttyUSB0 flash"}`: "allow",
			`{"api": "idf", "args": "build; id"}`:             meta + " args",
		},
	}, {
		"a serial in the host's shell", sink.Config{Presets: []string{"droidmind"}}, "android-diag", map[string]string{
			`{"serial": "adb-R5C (2)._adb-tls-connect._tcp"}`: "allow",
			`{"serial": "$(id)"}`:                             meta + " serial",
		},
	}, {
		"a path in either context", sink.Config{Presets: []string{"droidmind"}}, "android-file", map[string]string{
			`{"path": "/sdcard/Music/Artist - Song 1.mp3"}`:     "allow",
			`{"path": "/sdcard/a';id;'"}`:                       meta + " path",
			`{"path": "/sdcard/Screenshot (1) [final] #2.png"}`: "allow",
			`{"device_path": "/sdcard/Q&A > $5.pdf"}`:           "allow",
			`{"path": "/sdcard/Q&A.pdf"}`:                       meta + " path",
			`{"path": "/sdcard/a>b"}`:                           meta + " path",
			`{"path": "${x}"}`:                                  meta + " path",
			`{"path": "/sdcard/a;id"}`:                          meta + " path",
		},
	}, {
		"every other argument", sink.Config{QuotedArgs: contexts{"*": sink.FlagValue, "a": sink.Single},
			FreeTextArgs: []string{"b"}}, "t", map[string]string{
			`{"a": "$x", "b": "$x", "c": "x; y"}`: "allow",
			`{"c": "x;y"}`:                        meta + " c",
			`{"x; y": true}`:                      meta,
		},
	}, {
		"extra tokens", sink.Config{ExtraMetachars: []string{"!"}, Tools: map[string]sink.Rules{
			"t": {QuotedArgs: contexts{"a": sink.Double}, ExtraMetachars: []string{"$"}},
		}}, "t", map[string]string{`{"a": "x!"}`: "allow", `{"a": "5$"}`: meta + " a"},
	}, {
		"options", sink.Config{NoOptionArgs: []string{"a", "b", "c"}, ScreenAllStrArgs: true,
			QuotedArgs: contexts{"b": sink.Words, "c": sink.Double}}, "t", map[string]string{
			`{"a": "x -y", "b": "x-y z", "c": " -x", "d": "-x"}`: "allow",
			`{"a": -5}`:          "allow",
			`{"a": ["x", "-y"]}`: option + " a[1]",
			`{"a": " -x"}`:       option + " a",
			`{"b": "x -y"}`:      option + " b",
			`{"a": "x; y"}`:      meta + " a",
		},
	}, {
		"a warning hides no option", sink.Config{Mode: sink.Warn, ShellArgs: []string{"a"},
			Tools: map[string]sink.Rules{
				"t": {Mode: sink.Deny, NoOptionArgs: []string{"a"}},
			}}, "t", map[string]string{`{"a": ["x;", "-y"]}`: option + " a[1]", `{"a": "x;"}`: "warn " + meta + " a"},
	}, {
		"a tool's rule replaces", sink.Config{NoOptionArgs: []string{"a"}, ShellArgs: []string{"a"},
			Tools: map[string]sink.Rules{
				"t": {QuotedArgs: contexts{"a": sink.Single}},
			}}, "t", map[string]string{`{"a": "-x; y"}`: "allow"},
	}, {
		"tags", sink.Config{Presets: []string{"functype"}, InstallerArgs: []string{"other"},
			InstallerTags: []string{"next"}}, "set_functype_version", map[string]string{
			`{"version": "latest", "other": "next"}`: "allow",
			`{"version": "next"}`:                    "allow",
			`{"version": "1.x"}`:                     "allow",
			`{"version": ">=1.2 <2"}`:                "allow",
			`{"version": "1 evil"}`:                  "deny_not_a_version version",
			`{"version": "1 - -g"}`:                  "deny_not_a_version version",
			`{"version": "npm:evil"}`:                "deny_not_a_version version",
			`{"version": "user/repo"}`:               "deny_not_a_version version",
			`{"version": ".."}`:                      "deny_not_a_version version",
			`{"version": "x.tgz"}`:                   "deny_not_a_version version",
			`{"other": "Next"}`:                      "deny_not_a_version other",
			`{"other": "latest"}`:                    "deny_not_a_version other",
		},
	}, {
		"a preset alone", sink.Config{Presets: ffmpeg}, "get-video-info", map[string]string{
			`{"videoPath": "a & b", "note": "x; y"}`: "allow",
			`{"videoPath": "a\" -y \"b"}`:            meta + " videoPath",
			`{"videoPath": "-y"}`:                    option + " videoPath",
		},
	}, {
		"a preset among warnings", sink.Config{ScreenAllStrArgs: true, ShellArgs: []string{"videoPath"},
			Server: &sink.Config{Mode: sink.Warn, Presets: ffmpeg}}, "get-video-info", map[string]string{
			`{"videoPath": "a & b"}`:            "allow",
			`{"note": "x;"}`:                    "warn " + meta + " note",
			`{"note": "x;", "videoPath": "$x"}`: meta + " videoPath",
		},
	}, {
		"a server's section beats a preset", sink.Config{Presets: ffmpeg,
			Server: &sink.Config{FreeTextArgs: []string{"videoPath"}}}, "resize-video", map[string]string{
			`{"videoPath": "-$x"}`: "allow",
			`{"outputDir": "$x"}`:  meta + " outputDir",
		},
	}} {
		guard, err := sink.New(c.config)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		for call, want := range c.calls {
			d := guard.Check(c.tool, []byte(call))
			got := strings.TrimSpace(string(d.Verdict) + " " + d.Argument)
			if d.Allowed && d.Verdict != sink.Allow {
				got = "warn " + got
			}
			if got != want || d.Verdict != sink.Allow && d.FixHints[0] == "" {
				t.Errorf("%s: %s gives %+v, want %s", c.name, call, d, want)
			}
		}
	}
}

func TestMistakesInContextsAndPresets(t *testing.T) {
	for want, config := range map[string]sink.Config{
		`quoted_args.a: "duoble" is not a quoting context (did you mean "double"?)`: {
			QuotedArgs: contexts{"a": "duoble"},
		},
		"is given twice":                       {QuotedArgs: contexts{"a": sink.Double, "A": sink.Single}},
		"both free text and screened":          {QuotedArgs: contexts{"a": sink.Double}, FreeTextArgs: []string{"a"}},
		"needs a context for its values":       {QuotedKeys: contexts{"a": sink.Double}},
		`scalar_args: "a" needs a context`:     {ScalarArgs: []string{"a"}},
		"would screen nothing":                 {QuotedArgs: contexts{}},
		"is not a dist-tag":                    {InstallerArgs: []string{"a"}, InstallerTags: []string{"file:x"}},
		"has no effect without installer_args": {InstallerTags: []string{"latest"}},
		"the presets are ai-sdlc, atxp":        {Presets: []string{"nope"}},
	} {
		if _, err := sink.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDeviceCommands(t *testing.T) {
	guard, err := sink.New(sink.Config{Presets: []string{"droidmind"}})
	if err != nil {
		t.Fatal(err)
	}
	for want, lines := range map[sink.Verdict][]string{
		sink.Allow: {
			"dumpsys battery | grep level", "dumpsys package com.android.settings",
			"dumpsys activity activities | head -20",
			"dumpsys -l", "dumpsys meminfo -a com.example", "getprop ro.build.version.release", "ls -la /sdcard/*.jpg",
			"cat /proc/meminfo",
			"ps -A | grep -c chrome", "pm list packages -3", "logcat -d -t 100 -s Tag", "logcat -d '*:E'",
			"logcat -d -b crash -v time",
			"logcat -d *:E", "logcat -d -v time MyTag:D *:S | tail -n 50", `logcat -d --pid="$(pidof com.example)"`,
			"getprop | sed -n 's/.*: //p'", "sed -n 1,20p /proc/cpuinfo", "sed -E -e /^$/d /sdcard/*.txt",
			"ip -f inet addr show wlan0", "ip a s", "ip r", "ip rule", "ps -A | awk '{print $9}'",
			"[ -f /sdcard/a ] && echo yes", "sleep 1; env", "dumpsys deviceidle enabled", "appops get com.example",
			"pm has-feature a", "od -c a | head", "hostname", "command -v su",
			"settings get global airplane_mode_on", "top -n 1 -b", "df -h", "wm size", "ip addr show wlan0", "ip route",
			"ip -4 addr",
			"ifconfig wlan0", "date +%s", "mount | grep /data", "find /sdcard -name '*.apk' 2>/dev/null",
			"cd /sdcard && ls | sort | uniq -c",
		},
		sink.DenyCommand: {
			"reboot", "ls $(reboot)", "ls `reboot`", "rm -rf /sdcard", "pm uninstall a", "pm clear a",
			"settings put global a 1", "setprop a b",
			"cat a > b", "logcat -c", "logcat -dc", "logcat -d -f /sdcard/a", "dumpsys battery set level 1",
			"dumpsys battery unplug",
			"dumpsys batterystats --reset", "wm size 1x1", "wm density reset", "ip link set wlan0 down",
			"ip addr del 192.0.2.1 dev wlan0",
			"ifconfig wlan0 down", "date 010100002030", "mount -o remount,rw /", "find / -delete",
			"find / -exec rm {} +", "sort -o a b",
			"su -c ls", "ls | xargs rm", "input tap 1 1", "dmesg -c",
			"dmesg --clear", "dmesg --read-clear", "ss --kill", "mount --all", "date --set=1", "ip l s wlan0 down",
			"ip -f inet addr flush dev wlan0",
			"ip r d default", "ip rule add from all", "sed -i s/a/b/ f", "sed 'w f' a", `awk '{print | "sh"}'`,
			`awk 'BEGIN {"id" | getline}'`, `awk 'BEGIN {system("reboot")}'`, `awk '{print > "f"}'`,
			"sed -ni p f", "sed --in-pl=.bak p f", "sed 's/a/b/w f' a", "sed 's/a/reboot/e' a", "sed -f f a",
			`sed p "$(echo -i)" f`,
			"awk -f f", "file -C -m a", "dumpsys deviceidle enable", "dumpsys a enable-b", "env -S reboot",
			"env PATH=. ls",
			"env reboot", "command reboot", "hostname a", "appops set a b deny", "[ 'a[$(reboot)]' -eq 1 ]",
			"printf -v PATH /sdcard",
			"logcat -d *", "logcat *c", "logcat -c *:E", `logcat "$(echo -f)":E`,
		},
	} {
		for _, line := range lines {
			call, _ := json.Marshal(map[string]string{"command": line})
			if d := guard.Check("android-shell", call); d.Verdict != want {
				t.Errorf("%s: %s %s", line, d.Verdict, d.Detail)
			}
		}
	}
}

func TestPresetsAllowWithoutAllocating(t *testing.T) {
	skipUnderRace(t)
	guard, err := sink.New(sink.Config{Presets: []string{"atxp", "esp-mcp", "functype", "sf-mcp", "kali-gpt"}})
	if err != nil {
		t.Fatal(err)
	}
	call := []byte(`{"id": "c_1", "body": "Q&A\n\"ok\"", "version": "latest"}`)
	for tool, arguments := range map[string][]byte{
		"atxp_email_send": call, "set_functype_version": call,
		"sf_create": []byte(`{"name": "a b"}`), "flash_esp_project": []byte(`{"port": "COM3"}`),
		"run_pytest": []byte(`{"pytest_args": "-v -x"}`),
	} {
		if n := testing.AllocsPerRun(100, func() {
			if d := guard.Check(tool, arguments); !d.Allowed {
				t.Fatal(d.Detail)
			}
		}); n > 0 {
			t.Errorf("%s: %v allocations", tool, n)
		}
	}
}
