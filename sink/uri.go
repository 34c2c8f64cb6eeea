package sink

import (
	"bytes"

	"github.com/sinkguard/sinkguard/internal/rules"
	"github.com/sinkguard/sinkguard/internal/text"
)

// screenURI applies the current rule to a resource's URI, as sent and percent-decoded.
func (w *walker) screenURI(uri []byte) {
	// With a blank it is no URI, and &a=1 could be followed by a command. To cmd.exe, a is one.
	if bytes.ContainsAny(uri, " \t") || w.rule.values != "" && w.layers[w.layer].readByCmd() {
		w.screen(uri, false)
	}
	for _, form := range [][]byte{uri, rules.PercentDecode(uri)} {
		if w.rule != nil {
			w.screen(withoutQuerySyntax(form, w.rule.values != ""), false)
		}
	}
}

var queryPair = text.LazyRegexp(`&(\$?[\w.\[\]%-]+=)`)

// withoutQuerySyntax returns uri with commas for the "?" that starts its query and the "&"
// before each name=value. To a shell such a pair is only an assignment.
//
// But the word after an assignment is a command. So where the server is known to splice
// the URI, a pair is kept if a further word or path segment follows it.
func withoutQuerySyntax(uri []byte, spliced bool) []byte {
	path, query, ok := bytes.Cut(uri, []byte("?"))
	if !ok {
		return uri
	}
	plain := 0
	if spliced {
		plain = bytes.LastIndexAny(query, "/ \t") + 1
	}
	pairs := queryPair().ReplaceAll(query[plain:], []byte(",$1"))
	return bytes.Join([][]byte{path, []byte(","), query[:plain], pairs}, nil)
}
