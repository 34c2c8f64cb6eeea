package proxy

import (
	"bytes"
	"testing"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/internal/rules"
)

func TestTheWatchGetsWhatAServerTakesFromAURI(t *testing.T) {
	for uri, want := range map[string]string{
		"help://topics/a%253Bid/page": "a;id",
		"pkg://install/npm:other":     "npm:other",
		"pkg://install/other.tgz":     "other.tgz",
		"git://log?ref=--output%3Df":  "--output=f",
	} {
		call := jsonrpc.Call{Tool: rules.ResourceTool, Arguments: jsonrpc.Set(nil, "uri", jsonrpc.Quote(uri))}
		got := watchedText(&jsonrpc.Message{Method: rules.ResourceTool, Call: call})
		if !bytes.Contains(got, jsonrpc.Quote(want)) {
			t.Errorf("%s: no %q in %s", uri, want, got)
		}
	}
}
