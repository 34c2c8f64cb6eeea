package stdio

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/internal/wire"
)

// puppet is a listener that says the parameters of each "say", and holds all else.
type puppet struct{}

func (puppet) Listen(_ context.Context, in io.Reader, out io.Writer) error {
	for lines := wire.NewReader(in); ; {
		line, err := lines.Next()
		if err != nil {
			return nil //nolint:nilerr // the client has left
		}
		if m, _ := wire.Parse(line); m.Method == "say" {
			_, _ = fmt.Fprintf(out, "%s\n", m.Params)
		}
	}
}

func TestUnansweredRequestsAreBoundedInBytes(t *testing.T) {
	filler := bytes.Repeat([]byte("x"), maxLoad/5)
	var in []io.Reader
	large := func(ids ...string) {
		for _, id := range ids {
			in = append(in, strings.NewReader(`{"id":`+id+`,"method":"hold","params":"`), bytes.NewReader(filler), strings.NewReader("\"}\n"))
		}
	}
	say := func(message string) { in = append(in, strings.NewReader(`{"method":"say","params":`+message+"}\n")) }

	large("1", "2", "null", "3", "4", `"fifth"`)
	say(`{"id":1,"method":"elicitation/create"}`)
	large(`"after a question"`)
	say(`{"id":1.0,"result":{}}`)
	large("5", `"full again"`)
	say(`{"id":null,"error":{}}`)
	large("6")

	var out bytes.Buffer
	if err := Serve(t.Context(), puppet{}, io.MultiReader(in...), &out); err != nil {
		t.Fatal(err)
	}
	var refused []string
	for line := range bytes.Lines(out.Bytes()) {
		if m, _ := wire.Parse(line); bytes.Contains(m.Error, []byte("256 MiB")) {
			refused = append(refused, wire.Text(m.ID))
		}
	}
	if got, want := strings.Join(refused, ", "), "fifth, after a question, full again"; got != want {
		t.Errorf("refused %q, want %q", got, want)
	}
}
