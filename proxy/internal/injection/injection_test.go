package injection

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/gate/audit"
	"github.com/sinkguard/sinkguard/internal/rules/quoting"
	"github.com/sinkguard/sinkguard/sink"
)

type object = map[string]any

var trusts = map[string]Trust{"command": CommandLine, "flags": Options, "lifted": Anything}

func callOf(t testing.TB, arguments any) []Call {
	t.Helper()
	data, err := json.Marshal(arguments)
	if err != nil {
		t.Fatal(err)
	}
	return []Call{{
		Arguments: NewArguments(data), Trust: func(name string) Trust { return trusts[name] },
		Quoted: func(string) bool { return false },
	}}
}

// A splice is a script with the value, after the server's change, in place of {}.
type splice struct {
	template string
	change   func(string) string
	value    string
}

func (s splice) script() string {
	value := s.value
	if s.change != nil {
		value = s.change(value)
	}
	return strings.ReplaceAll(s.template, "{}", value)
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

var (
	escapeDouble = replacing(`"`, `\"`)
	escapeSingle = replacing(`'`, `'\''`)
	shlexEscape  = replacing(`'`, `'"'"'`)
	escapeAll    = replacing(`"`, `\"`, `\`, `\\`, `$`, `\$`, "`", "\\`")
	stripQuotes  = replacing(`"`, "", `'`, "")
)

func stripOuter(value string) string { return strings.Trim(value, `'"`) }

// between takes the text that follows the first opener, up to the next closer.
func between(opener, closer string) func(string) string {
	return func(value string) string {
		_, value, _ = strings.Cut(value, opener)
		value, _, _ = strings.Cut(value, closer)
		return value
	}
}

func slicing(from, to int) func(string) string {
	return func(value string) string { return value[min(from, len(value)):min(to, len(value))] }
}

var prose = strings.Repeat("so-much, ", 40)

func collapse(value string) string { return strings.Join(strings.Fields(value), " ") }
func baseName(value string) string { return value[strings.LastIndexByte(value, '/')+1:] }

func stringify(value string) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(value) // a string always encodes
	return strings.TrimSpace(b.String())
}

func backslashes(value string) string {
	var b strings.Builder
	for _, c := range []byte(value) {
		switch {
		case c == '\n':
			b.WriteString("'\n'")
		case letters[c] == 0 && c < 0x80:
			b.Write([]byte{'\\', c})
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

func TestInjections(t *testing.T) {
	for _, test := range []struct {
		splice
		token string
	}{
		{splice{`gh issue view 7 --repo {}`, nil, "owner/name; touch m"}, ";"},
		{splice{`adb shell {}`, nil, "ls $(touch m)"}, "$("},
		{splice{`atxp search "{}"`, escapeDouble, "news `touch m`"}, "`"},
		{splice{`atxp search "{}"`, escapeDouble, `x \"; touch m; #`}, `"`},
		{splice{`atxp search "{}"`, escapeDouble, `It costs $50`}, "$"},
		{splice{`sf data query --query="{}"`, escapeDouble, "SELECT Id FROM $(touch m)"}, "$("},
		{splice{`bash -c 'idf.py set-target {}'`, nil, "esp32 && touch m"}, "&&"},
		{splice{`ffprobe "{}"`, nil, `a.mp4";touch "m`}, `"`},
		{splice{`ffprobe "{}"`, nil, `a" -y "b`}, `"`},
		{splice{`ffprobe "{}"`, nil, `" -y "`}, `"`},
		{splice{`ffprobe "{}"`, nil, `" "`}, `"`},
		{splice{`ffprobe "{}"`, baseName, `dir/" "`}, `"`},
		{splice{`ffprobe "{}"`, nil, `'"\' -y "`}, `"`},
		{splice{`ffprobe '{}'`, nil, `a\' -y \'b`}, `'`},
		{splice{`ffprobe "{}" "b"`, nil, `a\`}, `\`},
		{splice{`ffprobe "dir/{}"`, stripOuter, `"a" -y "b"`}, `"`},
		{splice{`ffprobe '{}/out.mp4'`, stripOuter, `'a' -y 'b'`}, `'`},
		{splice{`ffprobe "{}"`, stripOuter, `""a" -y "b""`}, `"`},
		{splice{`ffprobe "{}"`, replacing(`'`, `"`), `a' -y 'b`}, `"`},
		{splice{`ffprobe '{}'`, replacing(`"`, `'`), `a" -y "b`}, `'`},
		{splice{`cp "{}" "{}.bak"`, baseName, `dir/a" -y `}, `"`},
		{splice{`cp "{}" "{}.bak"`, between("=", ","), `k=a" -y b,rest`}, `"`},
		{splice{`cp '{}' '{}.bak'`, func(v string) string { return collapse(between("=", ",")(v)) },
			"k=a'\n-y\n'',rest"}, `'`},
		{splice{`ffprobe "{}"`, between("=", ","), `k=a" -y \,rest`}, `"`},
		{splice{`sh -c 'run {}'`, between("=", ":"), "k=,'\ntouch m\n}:80"}, `'`},
		{splice{`cut -d {} -f1 data`, nil, ">"}, ">"},
		{splice{`cut -d{} -f1 data`, nil, "|"}, "|"},
		{splice{`sort --separator={} data`, nil, ">"}, ">"},
		{splice{`sort --a {} data`, nil, ">"}, ">"},
		{splice{`run {} --dry-run`, nil, "#"}, "#"},
		{splice{`cat {} notes.txt`, nil, ">"}, ">"},
		{splice{`cat {} notes.txt 2>&1`, nil, ">>"}, ">>"},
		{splice{`mail {} notes.txt`, nil, "<"}, "<"},
		{splice{`git show {} --stat`, slicing(0, 7), "a; id -bcdef0123"}, ";"},
		{splice{`git show {}`, slicing(0, 4), "a;idbcdef0123"}, ";"},
		{splice{`run {} -v`, slicing(4, 9), "2024$(id)0101"}, "$("},
		{splice{`run {}`, slicing(4, 9), "2024x;id;y0101"}, ";"},
		{splice{`run {}`, slicing(5, 11), "00000x | sh"}, "|"},
		{splice{`run {}`, slicing(0, 4), "x>mk00"}, ">"},
		{splice{`echo {} | cat`, nil, "&&"}, "&&"},
		{splice{`echo {}`, nil, "|"}, "|"},
		{splice{`mail {}`, between("<", ">"), "Kim <k; touch m> wrote"}, ";"},
		{splice{`run {}`, between(`"`, `"`), `the file "x && id" is gone`}, "&&"},
		{splice{`run {}`, between("_", "_"), "job_x;id_final"}, ";"},
		{splice{`run {}`, between("[", "]"), prose + "\n[$(touch m)]" + prose}, "$("},
		{splice{`run {}`, between("for ", " "), prose + "\nfor x;id and " + prose}, ";"},
		{splice{`run {}`, between("for ", " "), prose + "for `id` and " + prose}, "`"},
		{splice{`nmap -sV {}`, nil, "host | touch m"}, "|"},
		{splice{`nmap -sV {}`, nil, "host | wc -l"}, "|"},
		{splice{`nmap {} --safe`, nil, "host #"}, "#"},
		{splice{`nmap {}`, nil, "x>m"}, ">"},
		{splice{`nmap {}`, nil, ">_"}, ">"},
		{splice{`nmap {}`, nil, "; /???/??"}, ";"},
		{splice{`nmap {}`, nil, "会議;資料"}, ";"},
		{splice{`nmap "{}"`, nil, "${API_KEY}"}, "${"},
		{splice{`arduino-cli compile {}`, nil, "blink\ntouch m"}, "\n"},
		{splice{`run {}`, strings.TrimSpace, strings.Repeat(" ", 1<<20) + ";id\n"}, ";"},
		{splice{`run {}`, stripQuotes, `x';'t"o"u'c'h m`}, ";"},
		{splice{`run {}`, strings.ToLower, "X;\u212aILL 1"}, ";"},
		{splice{`run {}`, replacing(";", ""), "$;(;i;d;)"}, "$("},
		{splice{`run {}`, replacing(";", `\;`), "a;b|id"}, "|"},
		{splice{`run {}`, replacing(",", " --tag "), "a,b;id,c"}, ";"},
		{splice{`run {}`, replacing(" ", " --tag "), "a b;id c"}, ";"},
		{splice{`run {}`, baseName, strings.Repeat("pad/", 1000) + ";id"}, ";"},
		{splice{`run {}`, func(v string) string { return v[:20] }, "report; touch marker" + strings.Repeat("x", 500)},
			";"},
		{splice{`run {}`, stringify, "a\n$(id)\nb"}, "$("},
		{splice{`run {}`, stringify, "v2 ${KEY}\t 7"}, "${"},
		{splice{`run {}`, stringify, strings.Repeat("a\t", 200) + "$(id)\tb"}, "$("},
		{splice{`echo '{}'; run {}`, nil, "; touch m"}, ";"},
		{splice{`run {} | wc -l`, nil, "x | wc -l; touch m | wc -l"}, "|"},
		{splice{`run {}`, nil, "x\ntouch m\n'"}, "\n"},
		{splice{`eval 'run {}'`, escapeSingle, "x; echo y"}, ";"},
		{splice{`trap 'rm {}' EXIT`, escapeSingle, "x; id"}, ";"},
		{splice{`sudo sh -c "run '{}'"`, escapeAll, "x';id;'"}, ";"},
		{splice{"x=`run '{}'`", escapeSingle, "a`;id;`"}, "`"},
		{splice{"cat <<'EOF'\n{}\nEOF", nil, "a\nEOF\nid"}, "\n"},
		{splice{"cat <<EOF\n{}\nEOF", nil, "it's '$(id)'"}, "$("},
		{splice{"cat <<EOF\n{}\nEOF", nil, "a\nEO\\\nF\nid"}, "\n"},
		{splice{`echo '{}'; run "{}"`, nil, "$token"}, "$"},
		{splice{"# for {}\nrun", nil, "a\nid"}, "\n"},
		{splice{`echo $(( '{}' ))`, nil, "$(id)"}, "$("},
		{splice{`run $'{}'`, replacing(`'`, `\'`), "a';id;#"}, "'"},
		{splice{`run "{}"`, nil, strings.Repeat("$(", 40000) + "id"}, "$("},
	} {
		got := compareScript(source{text: test.script()}, callOf(t, object{"a": test.value})).Finding
		if got == nil || got.Argument != "a" || got.Token != test.token {
			t.Errorf("%.80q: got %+v, want %q", test.script(), got, test.token)
		}
		long := callOf(t, object{"a": list{test.value, strings.Repeat("z", maxWholeArgument)}})
		if compareScript(source{text: test.script()}, long).Finding == nil {
			t.Errorf("%.80q: missed in a long argument", test.script())
		}
	}
}

func TestData(t *testing.T) {
	const mail = "Hi,\n\nshe said \"it's done\" (at 5$); run `make` && git log | head.\n> quoted\n# Notes\n"
	for _, test := range []splice{
		{`run '{}'`, escapeSingle, "x; id"},
		{`cd /repo && git log --grep='{}' | head`, escapeSingle, mail},
		{`run '{}' 2>&1`, shlexEscape, mail},
		{`run "{}" && echo done`, escapeAll, mail},
		{`run {}; run`, backslashes, mail},
		{"cat <<'EOF' | mail\n{}\nEOF\necho sent", nil, mail},
		{`run {}`, stringify, "a; b\n\"c\" | d"},
		{`run '{}'`, escapeSingle, strings.Repeat("it's; ", 10000)},
		{`run "{}"`, escapeDouble, strings.Repeat(`a "b"; `, 10000)},
		{`run "{}"`, nil, "/media/Tom & Jerry (1940).mp4"},
		{`run "{}/out.mp4"`, nil, "5$"},
		{`run "{}" "b"`, stripQuotes, `say "hi"`},
		{`run "{}" "b"`, stripQuotes, `5"`},
		{`run "{}"`, nil, `say "hi"`},
		{`run "{}"`, escapeAll, `C:\dir\`},
		{`run '{}'; next`, replacing(";", ""), "a;"},
		{`run '{}'; next`, nil, "a;"},
		{`run {} | tee log`, nil, `--name "a b" -v 'c d'`},
		{`run {}`, nil, `"a b" "c d"`},
		{`run "--name" "a b" "c"`, nil, `--name "a b" c`},
		{`run "{}.mp4" -y "out.gif"`, escapeDouble, `a" -y "b`},
		{`run {}/x`, nil, `"a b" -y "c d"`},
		{`run "dir/{}.mp4"`, stripOuter, `"a b"`},
		{`run {}`, replacing(`"`, `'`), `"a b" -y "c d"`},
		{`run "{}" "b"`, replacing(`"`, `'`), `a" -y "b`},
		{`grep -n "TODO" docs/index.md`, nil, `<a href="https://example.test/o" download="d">`},
		{`sed -n '1,20p' src/query.py`, nil, `sed -i 's/a/b/' src/query.py`},
		{`run 'it'\''s' 'a'`, nil, `it's a`},
		{`run {}`, nil, "ActivityManager:I *:S ~/x {a,b} a#b"},
		{`run {}`, nil, "x\n"},
		{`cut -d '{}' f | sort && run 2>&1`, nil, "|"},
		{`cat f | sort && run 2>&1`, nil, "|"},
		{`cat f | sort && run 2>&1`, nil, "&&"},
		{`cat f | sort && run 2>&1`, nil, "2>&1"},
		{`run >/dev/null 2>&1`, nil, ">"},
		{`grep 'a{}' f > out`, nil, ">"},
		{`cmake .. && make install`, nil, "then && make it so"},
		{`du -a| sort |& cat`, nil, "|"},
		{`case $1 in -h|--help) usage;; esac`, nil, "|"},
		{"run\n# --- next step\nrun", nil, "#"},
		{`LANG=; run &`, nil, ";"},
		{`LANG=; run &`, nil, "&"},
		{`ls | sed -n '1,20p'`, nil, `grep 'a' | sed 's/b/c/' | uniq`},
		{`make -C $(pwd) |xargs echo`, nil, prose + "\nmount $(pwd) there, and use |xargs for " + prose},
		{`grep '{}' f 2>/dev/null | wc -l`, nil, "| wc -l"},
		{`grep '{}' f 2>/dev/null | wc -l`, nil, "2>/dev/null"},
		{`grep '{}' "$HOME/f"`, nil, "$HOME"},
		{`out=$(run '{}'); echo "$out"`, nil, "$out"},
		{`cd data && run '{}'`, nil, "a&"},
		{`bash -c 'run "{}"'`, nil, "sdkconfig.defaults;sdkconfig.ci"},
		{`echo $(( {} ))`, nil, "2*(3+4)<<1"},
		{`echo "$(case a in a) run '{}';; esac)"`, nil, "$(id)"},
		{"cd /repo && git status\ngit diff | cat", nil, "#!/bin/sh\ncd \"$1\" && git pull\ngit push | cat\n"},
	} {
		if got := compareScript(source{text: test.script()}, callOf(t, object{"a": test.value})).Finding; got != nil {
			t.Errorf("%.80q: refused %.40q as %+v", test.script(), test.value, got)
		}
	}
}

func TestDollarQuotesProtectOnlyInBash(t *testing.T) {
	const script = `run $'a\'; id; \n'`
	calls := callOf(t, object{"a": "a'; id; \n"})
	if got := compareScript(source{script, true}, calls).Finding; got != nil {
		t.Errorf("bash: %+v", got)
	}
	if compareScript(source{text: script}, calls).Finding == nil {
		t.Error("sh: no injection")
	}
}

func TestArguments(t *testing.T) {
	for _, test := range []struct {
		script    string
		arguments object
		want      *Finding
	}{
		{`run x ; touch m`, object{"a": []string{"x", ";", "touch", "m"}}, &Finding{Argument: "a[1]", Token: ";"}},
		{`run x > out.txt`, object{"a": []string{"x", ">"}}, &Finding{Argument: "a[1]", Token: ">"}},
		{`run x # --safe`, object{"a": []string{"x", "#"}}, &Finding{Argument: "a[1]", Token: "#"}},
		{`grep x | wc -l`, object{"a": []string{"x", "|"}}, nil},
		{`grep 'x' | sed 1d`, object{"a": []string{"x", "|"}}, nil},
		{`cat x | sed 1d`, object{"a": "x", "b": "|"}, nil},
		{`run > m`, object{"a": ">", "b": "m"}, &Finding{Argument: "a", Token: ">"}},
		{`run ';' ; id`, object{"a": ";", "b": ";", "c": "id"}, &Finding{Argument: "a", Token: ";"}},
		{`run '>' > m`, object{"a": ">", "b": "m"}, nil},
		{`filter age > 5`, object{"a": []any{"age", ">", 5}}, &Finding{Argument: "a[1]", Token: ">"}},
		{`run "$1" "$2"`, object{"a": "$", "b": 2}, nil},
		{`run 2>&1`, object{"a": "&", "b": 1}, nil},
		{`awk '$3 > 5' f > m`, object{"a": ">", "b": 5, "c": "m"}, nil},
		{`grep -E 'error|warn' f | sh`, object{"a": "|", "b": "sh", "c": "warn"}, &Finding{Argument: "a", Token: "|"}},
		{`echo 'ran x ; id'; run x ; id`, object{"a": []string{"x", ";", "id"}},
			&Finding{Argument: "a[1]", Token: ";"}},
		{`awk 'NR>1' f > m`, object{"a": []string{"f", ">", "m"}, "b": 1}, &Finding{Argument: "a[1]", Token: ">"}},
		{`run '> m' '> m' > m`, object{"a": ">", "b": "m", "c": "> m"}, &Finding{Argument: "a", Token: ">"}},
		{`run "$(id)"`, object{"a": "$", "b": "(id)"}, &Finding{Argument: "a", Token: "$("}},
		{`run "x"" "y -z "w"`, object{"a": `x"`, "b": `y -z "w`}, &Finding{Argument: "a", Token: `"`}},
		{`run --k;id=v`, object{"k;id": "v"}, &Finding{InKey: true, Token: ";"}},
		{`run --k;id=v`, object{"a": object{"b": object{"k;id": "v"}}},
			&Finding{Argument: "a.b", InKey: true, Token: ";"}},
		{`run x;id`, object{"a": object{"$(k)": "x;id"}}, &Finding{Argument: "a…", Token: ";"}},
		{`run x;id`, object{"a": `["x;id"]`}, &Finding{Argument: "a", Token: ";"}},
		{`run x;id`, object{"a": `["x\u003bid"]`}, &Finding{Argument: "a", Token: ";"}},
		{"run x\nid", object{"a": `{"n": NaN, "k": "x\nid"}`}, &Finding{Argument: "a", Token: "\n"}},
		{`run 'x;id'`, object{"a": `["x\u003bid"]`}, nil},
		{`ls | sh`, object{"command": "ls | sh"}, nil},
		{`ls | sh`, object{"command": "ls | sh", "why": "ls | sh"}, nil},
		{`cd x;id && ls`, object{"command": ";", "dir": "x;id"}, &Finding{Argument: "dir", Token: ";"}},
	} {
		got := Compare(Exec{Path: "sh", Args: list{"sh", "-c", test.script}},
			append(callOf(t, object{}), callOf(t, test.arguments)...)).Finding
		if got != nil && test.want != nil {
			test.want.Verdict = sink.DenyInjection
			test.want.Call, test.want.What, test.want.Name, test.want.Value = 1, got.What, got.Name, got.Value
		}
		if (got == nil) != (test.want == nil) || got != nil && *got != *test.want {
			t.Errorf("%q: got %+v, want %+v", test.script, got, test.want)
		}
	}
}

func TestACommandOfAnotherCall(t *testing.T) {
	const script = "echo x; touch m"
	for command, runs := range map[string]bool{script: true, "echo 'x; touch m'": false} {
		calls := append(callOf(t, object{"note": script}), callOf(t, object{"command": command})...)
		if got := compareScript(source{text: script}, calls).Finding; (got == nil) != runs {
			t.Errorf("%q: got %+v", command, got)
		}
	}
}

func TestAnUnwatchedArgumentVouchesOnlyForItsOwnCall(t *testing.T) {
	const value = "x; touch m"
	e := Exec{Path: "sh", Args: []string{"sh", "-c", "echo " + value}}
	for _, test := range []struct{ firstAnswered, secondAnswered, stopped bool }{
		{true, false, true}, {false, false, true}, {false, true, false},
	} {
		calls := append(callOf(t, object{"a": value}), callOf(t, object{"a": value})...)
		calls[0].Trust = func(string) Trust { return Anything }
		calls[0].Answered, calls[1].Answered = test.firstAnswered, test.secondAnswered
		if f := Compare(e, calls).Finding; (f != nil) != test.stopped || f != nil && f.Call != 1 {
			t.Errorf("%+v: got %+v", test, f)
		}
	}
}

func TestPlacements(t *testing.T) {
	type contexts = []quoting.Context
	for _, test := range []struct {
		script    string
		arguments object
		want      contexts
	}{
		{`gh --repo owner/name`, object{"a": "owner/name"}, contexts{quoting.Unquoted}},
		{`run -v --name "a b"`, object{"a": `-v --name "a b"`}, contexts{quoting.Words}},
		{`run "my clips/out.mp4"`, object{"a": "my clips"}, contexts{quoting.Double}},
		{`run 'x; id' 'two'`, object{"a": []string{"x; id", "two"}}, contexts{quoting.Single, quoting.Single}},
		{`run "who wrote \"Dune\""`, object{"a": `who wrote "Dune"`}, contexts{quoting.DoubleEscaped}},
		{`sf --a=dev --b="say \"hi\""`, object{"a": "dev", "b": `say "hi"`},
			contexts{quoting.FlagValue, quoting.FlagValue}},
		{`sf --a=dev`, object{"a": "dev"}, contexts{quoting.Unquoted}},
		{`bash -c 'run "a;b"'`, object{"a": "a;b"}, contexts{quoting.Nested}},
		{`bash -c "run 'a;b'"`, object{"a": "a;b"}, contexts{quoting.Nested}},
		{`bash -c 'run esp32'`, object{"a": "esp32"}, contexts{quoting.Unquoted}},
		{"cat <<EOF\nHi,\nthere\nEOF", object{"a": "Hi,\nthere"}, contexts{quoting.Other}},
		{`run 'it'\''s'`, object{"a": "it's"}, contexts{audit.Escaped}},
		{`run "costs \$5"`, object{"a": "costs $5"}, contexts{audit.Escaped}},
		{`git log`, object{"a": "git", "log": "1"}, nil},
		{`git log --oneline`, object{"a": "one", "b": "oneline"}, nil},
		{`head -n 100`, object{"a": 100}, nil},
		{`git log 'log'`, object{"a": "log"}, nil},
		{`run ls -l`, object{"command": "ls -l"}, nil},
		{`ls -l`, object{"command": "ls -l"}, contexts{audit.Command}},
	} {
		var got contexts
		for _, s := range compareScript(source{text: test.script}, callOf(t, test.arguments)).Placements {
			if _, ok := test.arguments[s.Argument]; !ok {
				t.Errorf("%q: placement of %q", test.script, s.Argument)
			}
			if s.Context != audit.Operand {
				got = append(got, s.Context)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%q: got %q, want %q", test.script, got, test.want)
		}
	}
}

func TestScript(t *testing.T) {
	for _, test := range []struct {
		path, file, args string
		ok, bash         bool
	}{
		{"/bin/sh", "/usr/bin/dash", "sh -c S", true, false},
		{"/bin/sh", "/usr/bin/bash", "sh -c S name one", true, true},
		{"/bin/bash", "/bin/bash", "-bash -lc S", true, true},
		{"/bin/bash", "/bin/bash", "bash --norc --rcfile f -o pipefail -O extglob -c -e -- S", true, true},
		{"/bin/bash", "/bin/bash", "bash -eco pipefail S", true, true},
		{"/bin/bash", "/bin/bash", "bash -login +c S", true, true},
		{"/tmp/link", "/opt/bash-5.2.1", "link -c S", true, true},
		{"/bin/ksh93", "", "ksh -c S", true, true},
		{"/bin/busybox", "/bin/busybox", "busybox sh -c S", true, false},
		{"/bin/ash", "/bin/busybox", "ash -c S", true, false},
		{"/bin/wc", "/bin/busybox", "wc -c S", false, false},
		{"/bin/busybox", "/bin/busybox", "busybox", false, false},
		{"/bin/bash", "/bin/bash", "bash file -c S", false, false},
		{"/bin/bash", "/bin/bash", "bash -norc S", false, false},
		{"/bin/sh", "/bin/sh", "sh -c", false, false},
		{"/bin/sh", "/bin/sh", "", false, false},
		{"/bin/sha256sum", "/bin/sha256sum", "sha256sum -c S", false, false},
		{"/bin/ssh", "/bin/ssh", "ssh -c S", false, false},
	} {
		got, ok, _ := Exec{test.path, test.file, strings.Fields(test.args)}.script()
		if ok != test.ok || ok && got != (source{"S", test.bash}) {
			t.Errorf("%s %q: got %+v, %v", test.file, test.args, got, ok)
		}
	}
}

func TestUnfinished(t *testing.T) {
	for script, want := range map[string]bool{
		"cat <<EOF\nsudo a\n": true, "echo 'a\n": true, "if true; then\n": true, "a |\n": true,
		"cat <<EOF\na\nEOF\n": false, "echo a\n": false, "fi\n": false,
	} {
		if got := Unfinished(script); got != want {
			t.Errorf("%q: got %v", script, got)
		}
	}
}

func TestRunsInput(t *testing.T) {
	for line, want := range map[string]bool{
		"sh": true, "/bin/bash -eo pipefail": true, "bash -s a b": true, "bash -": true, "env A=1 zsh -l": true,
		"sh -c bash": true, "sh /dev/stdin": true, "busybox sh": true,
		"sh -c cat": false, "sh file": false, "cat": false, "env cat": false, "ssh": false,
	} {
		words := strings.Fields(line)
		if got := (Exec{Path: words[0], Args: words}).RunsInput(); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}
