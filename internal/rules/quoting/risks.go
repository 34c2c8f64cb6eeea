package quoting

import (
	"math"
	"math/bits"
	"slices"
	"strings"
)

// Risks says which rules would refuse a value, and nothing else of it. Bit i is set if Contexts()[i] would
// change the value in the platform's shell. The audit log stores it, so the bits keep their places.
type Risks uint16

// The risks that do not depend on a context.
const (
	Option      Risks = 1 << (14 + iota) // the value starts with "-"
	LaterOption                          // it or a later word of it does
)

// AnyContext has the bit of every context.
const AnyContext = 1<<len(contexts) - 1

// OptionRisks returns which of [Option] and [LaterOption] hold for value.
func OptionRisks(value []byte) (r Risks) {
	if Context("").HasOption(value) {
		r |= Option
	}
	if Words.HasOption(value) {
		r |= LaterOption
	}
	return r
}

// RisksOf returns the risks of value. It does not allocate.
func RisksOf(value []byte) Risks {
	r := OptionRisks(value)
	if len(value) > 0 && !slices.ContainsFunc(value, func(b byte) bool { return maybeSyntax[b] }) {
		return r // one plain word, as most values are
	}
	for i, c := range contexts {
		if Platform.Check(c, value).Effect != Intact {
			r |= 1 << i
		}
	}
	return r
}

var maybeSyntax = func() (table [256]bool) {
	for b := range byte(0x80) {
		table[b] = !isLetter(b) && strings.IndexByte("0123456789_./-:@,=+", b) < 0
	}
	return table
}()

// In reports whether a shell would change the value in context c.
func (r Risks) In(c Context) bool {
	i := slices.Index(contexts[:], c)
	return i >= 0 && r&(1<<i) != 0
}

// Example returns a value that holds the tokens and has these risks, or failing that the fewest more.
func (r Risks) Example(tokens []string) string {
	base := "x" + strings.Join(tokens, "x") + "x"
	if r&Option != 0 {
		base = "-" + base
	}
	candidates := []string{base}
	for _, piece := range []string{" x", " -x", "*", "<", "'", `"`, "$x", "%x%"} {
		for _, value := range candidates {
			candidates = append(candidates, value+piece)
		}
	}
	if len(tokens) == 0 {
		candidates = append(candidates, "")
	}
	best, fewest := base, math.MaxInt
	for _, value := range candidates {
		if has := RisksOf([]byte(value)); has == r {
			return value
		} else if has&r == r && bits.OnesCount16(uint16(has)) < fewest {
			best, fewest = value, bits.OnesCount16(uint16(has))
		}
	}
	return best
}
