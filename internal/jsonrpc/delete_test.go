package jsonrpc

import "testing"

func TestDelete(t *testing.T) {
	for object, want := range map[string]string{
		`{"x":1}`:                        `{}`,
		`{ "x" : "a,b" , "a":1.0 }`:      `{ "a":1.0 }`,
		`{"a":{"x":1}, "x":[2] ,"b":3}`:  `{"a":{"x":1} ,"b":3}`,
		`{"x":1,"\u0078":2,"a":3,"x":4}`: `{"a":3}`,
		`{ "a,b" : 1 }`:                  `{ "a,b" : 1 }`,
		`[1]`:                            `[1]`,
	} {
		if got := Delete([]byte(object), "x"); string(got) != want {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
}
