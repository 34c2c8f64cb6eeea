package suggest_test

import "testing"

// FuzzSuggestionLoads holds that whatever names and values were logged, the
// suggestion is safe for a terminal and loads without a warning.
func FuzzSuggestionLoads(f *testing.F) {
	for _, value := range append([]string{injection, "1.2.3", "main"}, letters...) {
		f.Add("github", "clone", "repo", value)
		f.Add("a: b", "*", "<<", value)
	}
	f.Fuzz(func(t *testing.T, server, tool, name, value string) {
		learn(t, "", calls(server, tool, name, times(25, value)...), calls(server, "other", name, times(25, "main")...))
	})
}
