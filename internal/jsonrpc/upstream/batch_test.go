package upstream

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/testkit/cmdtest"
)

func TestBatchCommandLine(t *testing.T) {
	got, _ := batchCommandLine(`C:\Program Files\nodejs\npx.cmd`,
		[]string{"-y", "@a/b", `C:\my files\`, "https://a/?b=1&c", `{"a":1}`, "5%", ""})
	const want = `cmd.exe /d /e:on /v:off /s /c ""C:\Program Files\nodejs\npx.cmd" -y @a/b ` +
		`"C:\my files\\" "https://a/?b=1&c" "{""a"":1}" "5%%cd:~,%" """`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if _, err := batchCommandLine("a.cmd", []string{"a\nb"}); err == nil {
		t.Error("a line break passes")
	}
	for program, want := range map[string]bool{
		`C:\a\npx.CMD`: true, "a.bat": true, "a.cmd.": true, `a.cmd\node.exe`: false, "cmd": false,
	} {
		if isBatch(program) != want {
			t.Errorf("isBatch(%q) is not %v", program, want)
		}
	}
}

func TestArgumentsSurviveABatchFile(t *testing.T) {
	pieces := strings.Split(`a|TOKEN|%|%TOKEN%|"|\|&|^|<|(|)| |!|=|,|é|:`, "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		argv := []string{`C:\R&D (x86)\npx.cmd`, "", ""}
		for range random.IntN(10) {
			argv[1+random.IntN(2)] += pieces[random.IntN(len(pieces))]
		}
		line, err := batchCommandLine(argv[0], argv[1:])
		if err != nil {
			t.Fatal(err)
		}
		_, script, _ := strings.Cut(strings.TrimSuffix(line, `"`), `/c "`)
		once, alone := cmdtest.Parse(cmdtest.Expand(script, map[string]string{"TOKEN": "s3cret", "CD": `C:\`}))
		twice, stillAlone := cmdtest.Parse(once) // the file's %*
		if got := cmdtest.Split(twice); !alone || !stillAlone || !slices.Equal(got, argv) {
			t.Fatalf("%q arrives as %q through %s", argv, got, line)
		}
	}
}
