package sink_test

import (
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

func TestInstallerArgs(t *testing.T) {
	c := sink.Config{InstallerArgs: []string{"version"}}
	runCases(t, c, []checkCase{
		{`{"version": null}`, allow, "", ""},
		{`{"version": 2}`, sink.DenyNotAVersion, "version", ""},
		{`{"Version": ["1.0"]}`, sink.DenyNotAVersion, "Version", ""},
		{`{"version": "SECRET:x"}`, sink.DenyNotAVersion, "version", ":"},
		{`{"version": "1.4.4; touch SECRET"}`, metachar, "version", ";"},
		{`{"version": "1.4.4\n"}`, metachar, "version", "\n"},
	})

	g := mustNew(t, c)
	for version := range strings.FieldsSeq(`1 1.4.4 2.0.0rc1 1!2.0.post1 1.0+local.7 V1.0.DEV2 1.0-1
		^1.30.0 ~2.1.0-beta.1 =v1.2.3 1.0.0-x.7.z.92+exp.sha.5114f85 1.0.0-tar 1.0.0-a.tarball`) {
		if d := g.Check("tool", call("version", version)); d.Verdict != allow {
			t.Errorf("%q: %s", version, d.Detail)
		}
	}
	for kind, values := range map[string][]string{
		`protocol ("https:")`: {"https://files.example.test/pkg-1.0-py3-none-any.whl"},
		`protocol ("file:")`:  {"file:../evil"},
		`protocol ("npm:")`:   {"npm:evil-pkg@1.0.0"},
		`reference ("git+")`:  {"git+https://example.test/pkg"},
		"a path":              {"../p", `C:\pkgs\evil`, "~/p", "owner/repo", "."},
		`package name ("@")`:  {"@scope/evil", "evil@1.0.0"},
		"whitespace":          {"1.0 other", " 1.0", "1.0\t"},
		`extras ("[")`:        {"pkg[extra]"},
		"name or tag":         {"evil-pkg", "latest", "1..0", "1.", "1.0\x00"},
		"range":               {">=1.0", "==1.0", "1.x", "*", "^1.2"},
		"option":              {"--pre"},
		"empty":               {""},
		"outside ASCII":       {"١.٠", "1.0+\u212a", "1.0.poſt1"},
		"longer than":         {strings.Repeat("1", 257)},
		"reads as a file": {"1.0.0-a.tgz", "1.0+a.TGZ", "1.0.0+a.tar.gz", "1.0.0-x.tar", "1.0.0-a.tar-gz",
			"1.0+a.whl"},
	} {
		for _, value := range values {
			d := g.Check("tool", call("version", value))
			if d.Allowed || d.Verdict != sink.DenyNotAVersion || !strings.Contains(d.Detail, kind) {
				t.Errorf("%q: got %+v, want a refusal as %s", value, d, kind)
			}
		}
	}
}
