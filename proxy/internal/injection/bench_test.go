package injection

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

// BenchmarkCompare grows script and arguments together. The cost is linear if the
// MB/s of a shape stays level.
func BenchmarkCompare(b *testing.B) {
	numbered := func(format string, size int) string {
		var text strings.Builder
		for i := 0; text.Len() < size; i++ {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, shape := range []string{"quoted", "documents", "imitation"} {
		for _, size := range []int{8 << 10, 32 << 10, 128 << 10} {
			var script string
			var calls []Call
			switch shape {
			case "quoted":
				value := numbered("it's line %d; a | b\n", size)
				script, calls = "mail '"+escapeSingle(value)+"' | cat", callOf(b, object{"a": value})
			case "documents":
				script = numbered("convert 'in%d' | tee log;\n", size)
				for range 100 {
					calls = append(calls, callOf(b, object{"a": numbered("print(x%d); y = a | b\n", size)})...)
				}
			case "imitation":
				script, calls = strings.Repeat("a b; ", size/5), callOf(b, object{"a": strings.Repeat("a b; c ", size)})
			}
			total := len(script)
			for _, call := range calls {
				total += call.Arguments.size
			}
			b.Run(fmt.Sprintf("%s/%dKiB", shape, size>>10), func(b *testing.B) {
				b.SetBytes(int64(total))
				for b.Loop() {
					if found := compareScript(source{text: script}, calls).Finding; found != nil &&
						shape != "imitation" {
						b.Fatal(found)
					}
				}
			})
		}
	}
}

// FuzzCompare checks that any script can be read, and that a value in correct
// quotes is never blamed for syntax.
func FuzzCompare(f *testing.F) {
	f.Add("a <<-E \"$(b `c` ${d:-'e'})\" $((1)) $'f' # g\nE\neval 'h;i' \"j\\\"\"", `j"; 'h;i`)
	f.Add("", "--{a,output=f} -exec x ; -o y file:../z")
	f.Fuzz(func(t *testing.T, script, value string) {
		calls := callOf(t, object{"a": value, "b": ";"})
		compareScript(source{text: script}, calls)
		compareScript(source{text: strings.ReplaceAll(script, "j", value)}, calls)
		calls[0].CanAsk = true
		for _, start := range []string{"", "git log ", "npm i a@", "find . ", "env tar ", "uvx --from ", "ssh "} {
			compareScript(source{text: start + value}, calls)
			compareWords(strings.Split(start+value, " "), calls)
		}
		if found := compareScript(source{text: "run '" + escapeSingle(value) + "'"}, calls).Finding; found != nil &&
			found.Verdict != sink.DenyOption {
			t.Errorf("%q: %+v", value, found)
		}
	})
}
