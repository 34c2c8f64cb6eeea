package audit

import (
	"bytes"
	"os"
	"reflect"
	"slices"
	"testing"
)

// FuzzParse holds that a line gives a record or a problem, and that a record
// appended to a torn one is still read.
func FuzzParse(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1.jsonl")
	if err != nil {
		f.Fatal(err)
	}
	records := slices.Collect(bytes.Lines(sample))
	for _, line := range records {
		f.Add(line, uint16(len(line)/2))
	}
	f.Fuzz(func(t *testing.T, line []byte, cut uint16) {
		if record, problem := Parse(line); record == nil && problem == "" || record != nil &&
			record.Version != Version {
			t.Errorf("%q gives %+v and the problem %q", line, record, problem)
		}
		whole := records[len(line)%len(records)]
		want, _ := Parse(whole)
		torn := records[0][:int(cut)%(len(records[0])-1)]
		if got, _ := Parse(slices.Concat(torn, whole)); want == nil || !reflect.DeepEqual(got, want) {
			t.Errorf("after %q, got %+v, want %+v", torn, got, want)
		}
	})
}
