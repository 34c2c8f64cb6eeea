package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/jsonrpc"
	"github.com/sinkguard/sinkguard/sink"
)

// FuzzRelay holds the relay to two properties, with encoding/json as the server.
// Nothing that is forwarded reads as a call that the guard refuses. And a line
// that gets neither a reply nor a refusal is forwarded unchanged.
func FuzzRelay(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		f.Add(randomLine(random))
	}
	guard, err := sink.New(sink.Config{ShellArgs: []string{"repo"}})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, line string) {
		line, _, _ = strings.Cut(line, "\n")
		line += "\n"
		var forwarded, replies bytes.Buffer
		cfg := Config{Guard: guard, Stdout: &replies, Stderr: io.Discard, Audit: zap.NewNop(), Log: zap.NewNop()}
		r, err := newRelay(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		r.connect(&forwarded)
		r.fromClient([]byte(line), nil)
		r.toUpstream.Close(time.Minute)
		r.close()

		if holdsRefusedCall(guard, forwarded.String()) {
			t.Errorf("%q was forwarded as %q", line, &forwarded)
		}
		if replies.Len() == 0 && !holdsRefusedCall(guard, line) && forwarded.String() != line {
			t.Errorf("%q became %q, with no reply", line, &forwarded)
		}
		if isPlain(line) && !holdsRefusedCall(guard, line) && (forwarded.String() != line || replies.Len() > 0) {
			t.Errorf("%q was refused: %s", line, &replies)
		}
		for reply := range bytes.Lines(replies.Bytes()) {
			if !json.Valid(reply) {
				t.Errorf("%q was answered with %q", line, reply)
			}
		}
	})
}

type lenientCall struct {
	ID     int    `json:"id"`
	Method string `json:"method"`
	Params struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"params"`
}

// isPlain reports whether line is a message exactly as encoding/json writes it.
func isPlain(line string) bool {
	var c lenientCall
	_ = json.Unmarshal([]byte(line), &c)
	text, _ := json.Marshal(c)
	return string(text)+"\n" == line && jsonrpc.Validate(text) == nil && !strings.Contains(c.Params.Name, "\x00")
}

// holdsRefusedCall reads stream as forgiving servers do: as a run of values, and
// as lines that a carriage return ends too, with names in any case.
func holdsRefusedCall(guard *sink.Guard, stream string) bool {
	for _, text := range append(strings.Split(stream, "\r"), stream) {
		values := json.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\uFEFF")))
		for value := (json.RawMessage{}); values.Decode(&value) == nil; {
			var batch []json.RawMessage
			if json.Unmarshal(value, &batch) != nil {
				batch = []json.RawMessage{value}
			}
			for _, member := range batch {
				var c lenientCall
				_ = json.Unmarshal(member, &c)
				method, _, _ := strings.Cut(c.Method, "\x00")
				if strings.EqualFold(strings.TrimSpace(method), "tools/call") &&
					!guard.Check(c.Params.Name, c.Params.Arguments).Allowed {
					return true
				}
			}
		}
	}
	return false
}

func randomLine(random *rand.Rand) string {
	pick := func(usual string, others ...string) string {
		if random.IntN(5) > 0 {
			return usual
		}
		return others[random.IntN(len(others))]
	}
	message := func() string {
		samples := []string{`{"repo":"a"}`, `{"repo":"a;b"}`, `{"text":"a;b"}`, `{"REPO":["\u0060"]}`, "null"}
		arguments := samples[random.IntN(len(samples))]
		params := `{"name":"t",` + pick(`"arguments"`, `"Arguments"`, `"\u0061rguments"`) + ":" + arguments +
			pick("", `,"arguments":{}`, `,"argumentſ":{"repo":"|"}`, `,"name":"u"`) + "}"
		return "{" + pick(`"id":1,`, "", `"id":"a",`) + pick(`"method"`, `"Method"`, `"m\u0065thod"`) + ":" +
			pick(`"tools/call"`, `"ping"`, `"tools\/call"`) + `,"params":` + params +
			pick("", `,"method":"ping"`, `,"METHOD":"tools/call"`, `,"params":{}`) + "}"
	}
	return pick(message(), "["+message()+","+message()+"]", message()+message(), `{"x":`+"\r"+message()+"\r}",
		"\uFEFF"+message()+"\r")
}
