//go:build unix

package worker

import "testing"

func TestVariablesAsBash3PrintsThem(t *testing.T) {
	const value = "a\n\r\n\xff\uFFFD é"
	exported, _, err := parseVariables("declare -x A=\"" + value + "\"\ndeclare -a B='([0]=\"\xff\")'\n")
	if err != nil || exported["A"] != value {
		t.Errorf("got %q, %v", exported, err)
	}
}
