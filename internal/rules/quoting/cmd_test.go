package quoting

import (
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit/cmdtest"
)

func TestCmd(t *testing.T) {
	if Platform.on("windows") != Cmd || Platform.on("darwin") != POSIX || POSIX.on("windows") != POSIX {
		t.Error("the wrong shell for a platform")
	}
	for _, c := range []struct {
		context      Context
		pass, refuse []string
	}{
		{Double, []string{"Tom & Jerry (1940).mp4", "$50 `x` $(y)", `\\nas\a.mp4`, "5% or 10%", "a^b"},
			[]string{`a"`, `a\`, "a\nb", "%TOKEN%"}},
		{DoubleEscaped, []string{`say "hi" & go`}, []string{`a" & calc & "b`, `12"`, `a\"b"`, "%token%"}},
		{Unquoted, []string{`C:\a\b(1).mp4`, "a;b", "$a", "*", "~a", "it's"},
			[]string{"", "a b", "a&b", "a^b", "a>b", `"a"`, "%A:"}},
		{Words, []string{"-p 80,443", ""}, []string{"a | b", "%ProgramFiles(x86)%", "%CMDCMDLINE:~-1%"}},
		{FlagValue, []string{"a & b", ""}, []string{"a&b", `a" & b "`}},
		{Single, []string{"a; $(b)"}, []string{"it's", "a & b", "%A%"}},
		{Nested, []string{"a;b c"}, []string{"$(a)", "a|b"}},
		{Double, []string{"https://a.test/a%20b%2Fc%E6%97%A5%c3%a9t%C3%A9?d=1&e=100%"},
			[]string{"%CD%", "%C3%ACCESS_TOKEN%", "%B2_KEY%", "%20:%A%"}},
	} {
		for _, v := range slices.Concat(c.pass, c.refuse) {
			if got := Cmd.Check(c.context, []byte(v)); (got.Effect == Intact) != slices.Contains(c.pass, v) {
				t.Errorf("%s: %q gives %+v", c.context, v, got)
			}
		}
	}
}

func TestAgainstAModelOfCmd(t *testing.T) {
	values := slices.Clone(everyday)
	pieces := []string{"", "a", " ", `"`, `\`, "&", "^", "%", "TOKEN", "%TOKEN%", "\n", ">", "(", ";", "'"}
	for n := range len(pieces) * len(pieces) * len(pieces) * len(pieces) {
		var v string
		for ; n > 0; n /= len(pieces) {
			v += pieces[n%len(pieces)]
		}
		values = append(values, v)
	}
	for _, c := range []Context{Unquoted, UnquotedOrEmpty, Words, Double, DoubleEscaped, FlagValue} {
		for i, v := range values {
			lines, want := splice(c, v)
			// A second, quoted word shows whether the value left the quoting as it found it.
			text, alone := cmdtest.Parse(cmdtest.Expand(lines[0]+` "&"`, map[string]string{"TOKEN": "s3cret"}))
			arrives := alone && strings.Join(cmdtest.Split(text)[1:], "␞") == want+"&"
			passes := Cmd.Check(c, []byte(v)).Effect == Intact
			if passes && !arrives || i < len(everyday) && arrives && !passes {
				t.Fatalf("%s: %q passes is %v, and arrives as %s", c, v, passes, text)
			}
		}
	}
}
