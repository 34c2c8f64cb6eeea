package journal

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"
)

// FuzzRecord holds that a stored record is refused, or describes a change that is
// the same after the record is stored again.
func FuzzRecord(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1/changes/b1500052.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, stored []byte) {
		var first, second record
		if json.Unmarshal(stored, &first) != nil {
			return
		}
		again, err := json.Marshal(&first)
		if err == nil {
			err = json.Unmarshal(again, &second)
		}
		before, after := new(Journal).change(&first), new(Journal).change(&second)
		if err != nil || before.Command != after.Command || !reflect.DeepEqual(before.Writes, after.Writes) {
			t.Errorf("%+v became %+v, %v", before, after, err)
		}
	})
}
