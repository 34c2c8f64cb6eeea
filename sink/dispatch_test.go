package sink_test

import (
	"strings"
	"testing"

	"github.com/sinkguard/sinkguard/sink"
)

func TestDispatchList(t *testing.T) {
	const refused = sink.DenyDispatchName
	runCases(t, sink.Config{DispatchArgs: map[string][]string{"op": {"sum", "to_csv", "a.b"}}}, []checkCase{
		{`{"op": "s\u0075m"}`, allow, "", ""},
		{`{"op": "to_csv"}`, allow, "", ""},
		{`{"op": "a.b"}`, allow, "", ""},
		{`{"other": {"op": "eval"}}`, allow, "", ""},
		{`{"op": "Sum"}`, refused, "op", ""},
		{`{"op": "sum", "OP": "SECRET"}`, refused, "OP", ""},
		{`{"op": "sum; SECRET"}`, refused, "op", ""},
		{`{"op": ["sum"]}`, refused, "op", ""},
		{`{"op": null}`, refused, "op", ""},
	})
}

func TestDispatchWithoutList(t *testing.T) {
	g := mustNew(t, sink.Config{DispatchArgs: map[string][]string{"op": nil}})
	for name := range strings.FieldsSeq(`sum mean describe value_counts groupby to_dict to_numpy to_datetime toList
		log10 cumSum T readability spread thread_count payload_size importance evaluation_score solar_system
		execution_time opening_hours running_total sort_values`) {
		if d := g.Check("tool", call("op", name)); d.Verdict != allow {
			t.Errorf("%q: %s", name, d.Detail)
		}
	}
	for problem, names := range map[string]string{
		"identifier":       "os.system a-b 1a ｅval sum() " + strings.Repeat("a", 129),
		"private":          "_x __class__ __import__ _",
		"evaluation":       "eval EVAL eVaL exec literal_eval safeEval compile query Function runInNewContext",
		"import":           "import_module require importlib CDLL",
		"attribute access": "getattr get_attr setAttr attrgetter globals constructor",
		"process start":    "system Popen popen2 check_output spawnSync execvp run posix_spawn",
		"deserialisation":  "read_pickle to_pickle loads unserialize Unmarshal",
		"file reading":     "load open read_csv to_csv toCSV tofile readFileSync savez_compressed loadtxt write_text",
	} {
		for name := range strings.FieldsSeq(names) {
			d := g.Check("tool", call("op", name))
			if d.Verdict != sink.DenyDispatchName || !strings.Contains(d.Detail, problem) {
				t.Errorf("%q: got %+v, want a refusal for %s", name, d, problem)
			}
		}
	}
}
