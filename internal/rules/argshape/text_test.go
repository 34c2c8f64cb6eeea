package argshape

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

func TestUnquoteAgreesWithTheLibrary(t *testing.T) {
	pieces := []string{`\"`, `\\`, `\/`, `\b`, `\f`, `\n`, `\r`, `\t`, `\u003b`, `\ud83d`, `\ude00`, "n", "u", "é",
		"\xc3", "\xa9", "some text"}
	random := rand.New(rand.NewPCG(1, 2))
	var scratch []byte
	for range 20_000 {
		quoted := []byte(`"\n`)
		for range random.IntN(6) {
			quoted = append(quoted, pieces[random.IntN(len(pieces))]...)
		}
		quoted = append(quoted, '"')
		want, err := jsontext.AppendUnquote(nil, quoted)
		if got, exact := Unquote(quoted, &scratch); !bytes.Equal(got, want) || exact != (err == nil) {
			t.Fatalf("%q: got %q, %v; want %q, %v", quoted, got, exact, want, err)
		}
	}
}
