package quoting

import (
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

// RisksOf returns the risks of value.
func RisksOf(value []byte) Risks {
	r := OptionRisks(value)
	if len(value) > 0 && isPlain(value) {
		return r
	}
	value = withoutPlainWords(value, make([]byte, 0, 256))
	for i, c := range contexts {
		if Platform.Check(c, value).Effect != Intact {
			r |= 1 << i
		}
	}
	return r
}

// withoutPlainWords appends to buf a shorter value with the same risks, so that prose is not read once for each
// context.
func withoutPlainWords(value, buf []byte) []byte {
	start, plain := 0, true
	for i, b := range value {
		if b != ' ' {
			plain = plain && !maybeSyntax[b]
			continue
		}
		if !plain || len(buf) == 0 {
			buf = append(buf, value[start:i+1]...)
		}
		start, plain = i+1, true
	}
	if start == 0 {
		return value
	}
	return append(buf, value[start:]...)
}

func isPlain(word []byte) bool {
	return !slices.ContainsFunc(word, func(b byte) bool { return maybeSyntax[b] })
}

var maybeSyntax = func() (table [256]bool) {
	for b := range byte(0x80) {
		table[b] = !isNameByte(b) && strings.IndexByte("./-:@,=+", b) < 0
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
	pieces := []string{" x", " -x", "*", "<", "'", `"`, "$x", "%x%"}
	best, bestRisks := base, ^Risks(0)
	try := func(value string) {
		if has := RisksOf([]byte(value)); has&r == r && bits.OnesCount16(uint16(has)) < bits.OnesCount16(uint16(bestRisks)) {
			best, bestRisks = value, has
		}
	}
	for subset := 0; subset < 1<<len(pieces) && bestRisks != r; subset++ {
		value := base
		for i, piece := range pieces {
			if subset&(1<<i) != 0 {
				value += piece
			}
		}
		try(value)
	}
	if len(tokens) == 0 && bestRisks != r {
		try("")
	}
	return best
}
