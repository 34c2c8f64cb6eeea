package stdio

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestLoadIsCountedUntilItsAnswer(t *testing.T) {
	large := func(members string) []byte {
		return fmt.Appendf(nil, `{%s,"params":"%s"}`+"\n", members, strings.Repeat("x", smallRequest))
	}
	for _, c := range []struct {
		members, answer string
		admitted        error
		full            bool // after the answer
	}{
		{members: `"id":1,"method":"m"`, answer: `"id":1,"result":{}`},
		{members: `"id":"\u0061","method":"m"`, answer: `"id":"a","error":{}`},
		{members: `"id":-0,"method":"m"`, answer: `"id":0,"result":{}`},
		{members: `"id":9007199254740993.0,"method":"m"`, answer: `"id":9007199254740993,"result":{}`},
		{members: `"id":1,"ID":2,"method":"m"`, answer: `"id":2,"error":{}`},
		{members: `"id":1,"method":"m"`, answer: `"id":"1","result":{}`, full: true},
		{members: `"id":1,"method":"m"`, answer: `"id":1,"method":"elicitation/create"`, full: true},
		{members: `"id":1,"method":"m"`, answer: `"id":null,"error":{}`, full: true},
		{members: `"id":1,"method":"m","result":null`, full: true},
		{members: `"id":null,"method":"m"`},
		{members: `"id":1,"result":{}`},
		{members: `"id":1,"method":"m","result":{}`, admitted: errMalformed},
		{members: `"id":1,"method":"m","jsonrpc":2`, admitted: errMalformed},
		{members: `"id":[],"method":"m"`, admitted: errMalformed},
	} {
		l := newOpenRequests(io.Discard, 2*smallRequest)
		if err := l.admit(large(c.members)); !errors.Is(err, c.admitted) {
			t.Errorf("%s: got %v, want %v", c.members, err, c.admitted)
		}
		_, _ = fmt.Fprintf(l, "{%s}\n", c.answer)
		if err := l.admit(large(`"id":"next","method":"m"`)); errors.Is(err, errLoad) != c.full {
			t.Errorf("after %s and %s: %v", c.members, c.answer, err)
		}
		if err := l.admit([]byte(`{"id":"small","method":"m"}`)); err != nil {
			t.Errorf("a small request after %s: %v", c.members, err)
		}
	}
}
