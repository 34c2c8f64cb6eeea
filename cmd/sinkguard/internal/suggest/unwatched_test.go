package suggest_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestWithoutTheWatchOnlyNeededSyntaxPasses(t *testing.T) {
	always := []string{"a; b", "a | b", "a && b", "`b`", "$(b)", "a\nb"}
	arrows := []string{"a -> b", "c -> d e", "fg -> hi j"}
	prices := []string{"for $5", "for $50", "for $500"}
	for _, tt := range []struct {
		name                   string
		logged, passes, refuse []string
	}{
		{"repo", []string{"a/b"}, []string{"a/b", "", "a b", "it's (1)", "*"}, []string{"a>f", "a<f", "$HOME"}},
		{"v", []string{"*.go", "~/a"}, []string{"*.go", "~/a"}, []string{"a > f", "a < f", "$HOME"}},
		{"v", []string{`it's "it"`}, []string{`it's "it"`}, []string{"a > f", "$HOME"}},
		{"title", prices, prices, []string{"a > f"}},
		{"v", arrows, arrows, []string{"a < f", "$HOME"}},
		{"v", []string{"a", "a > f", "a >> f", "$PWD"}, []string{"a"}, []string{"a > f", "$HOME"}},
		{"v", append(times(10, "a"), arrows...), []string{"a"}, []string{"a > f"}},
	} {
		s := learn(t, "", calls("s", "t", tt.name, tt.logged...), calls("s", "other", "v", "it's"))
		for _, value := range tt.passes {
			s.want(true, "s", "t", tt.name, value)
		}
		for _, value := range slices.Concat(tt.refuse, always) {
			s.want(false, "s", "t", tt.name, value)
		}
		s.want(false, "s", "other", "v", "a > f")
		s.want(false, "s", "unseen", "v", "a < f")
		s.want(true, "s", "unseen", "v", "it's")
	}
}

func TestStoppingRedirectionsSparesKnownContexts(t *testing.T) {
	other := calls("s", "other", "v", "a")
	for _, s := range []suggestion{
		learn(t, "guard: {tools: {t: {quoted_args: {v: double}}}}", calls("s", "t", "v", "a"), other),
		learn(t, "guard: {quoted_args: {v: double}}", calls("s", "t", "w", "a"), other),
		learn(t, "", calls("s", "t", "v", "a"), saw("v", "double"), other),
	} {
		s.want(true, "s", "t", "v", "a > b")
	}
	learn(t, "", calls("s", "atxp_email_send", "to", "a")).want(true, "s", "atxp_email_send", "body", "a > b")
}

func TestAddedTokensLiftNoWiderRule(t *testing.T) {
	s := learn(t, "guard: {no_option_args: [v], extra_metachars: ['@']}", calls("s", "t", "v", "a"))
	s.want(false, "s", "t", "v", "-a")
	s.want(false, "s", "t", "v", "@a")
}

func TestALogThatDoesNotTellOfRedirections(t *testing.T) {
	records := calls("s", "t", "v", "a -> b")
	records[0].Metachars = nil
	learn(t, "", records).want(true, "s", "t", "v", "a -> b")
}

func TestTheCountHoldsWithoutTheWatch(t *testing.T) {
	pool := append(slices.Clone(someValues), "a > f", "a < f", "<b>", "x>=1.0", "~1.2.3", "$HOME", `it's "$5"`)
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		name := []string{"repo", "body", "v"}[random.IntN(3)]
		var values []string
		for range 1 + random.IntN(8) {
			if value := pool[random.IntN(len(pool))]; !strings.HasPrefix(value, "long") {
				values = append(values, value)
			}
		}
		s, refused := learn(t, "", calls("s", "t", name, append(values, "a")...)), 0
		for _, value := range values {
			if !s.allows("s", "t", name, value) {
				refused++
			}
		}
		s.says(fmt.Sprintf("would refuse %d of them", refused))
	}
}
