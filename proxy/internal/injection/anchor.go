package injection

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
)

// This file finds the places where a value may hold a mark of a script, without trying every pair.

// An anchor is a byte of a gap, and the letters on one side of that gap.
type anchor struct {
	mark    byte
	step    int8
	letters [6]byte
}

// anchorsAt returns the anchors after and before a gap. Their letters end at the next gap, unless acrossGaps is set.
func anchorsAt(text string, gap span, acrossGaps bool) (both [2]anchor) {
	for i, at := range [2]int{gap.to, gap.from - 1} {
		a := &both[i]
		a.step = int8(1 - 2*i)
		for n := 0; n < len(a.letters) && 0 <= at && at < len(text); at += int(a.step) {
			if a.letters[n] = letters[text[at]]; a.letters[n] != 0 {
				n++
			} else if !acrossGaps {
				break
			}
		}
	}
	return both
}

// indexMarks files each mark under every start of its anchors, since a value may hold only a few of those letters.
func (r *lexed) indexMarks() {
	var gap span
	var both [2]anchor
	for i := range r.marks {
		m := &r.marks[i]
		if m.at >= gap.to {
			gap = gapAround(r.script, m.at)
			both = anchorsAt(r.script, gap, true)
		}
		m.gap, r.marked[r.script[m.at]] = gap, true
		for _, a := range both {
			a.mark = r.script[m.at]
			for n := len(a.letters) - 1; n >= 0; n-- {
				if a.letters[n] != 0 {
					r.anchors[a] = append(r.anchors[a], m)
				}
				a.letters[n] = 0
			}
		}
	}
}

// anchorsIn yields the anchors of the marked bytes in a stretch of a value, each with its gap.
// A backslash counts only at the end of the value, where it can escape the server's quote.
func anchorsIn(text string, in span, marked *[256]bool) iter.Seq2[anchor, span] {
	return func(yield func(anchor, span) bool) {
		for i := in.from; i < in.to; i++ {
			if !marked[text[i]] {
				continue
			}
			gap := gapAround(text, i)
			both := anchorsAt(text, gap, false)
			for tried := [256]bool{'\\': gap.to < len(text)}; i < gap.to; i++ {
				if b := text[i]; marked[b] && !tried[b] {
					tried[b], both[0].mark, both[1].mark = true, b, b
					if !yield(both[0], gap) || !yield(both[1], gap) {
						return
					}
				}
			}
		}
	}
}

// A stretch is a span of one of an argument's values. It is small, since an index holds millions.
type stretch struct{ value, from, to int32 }

// An index holds the gaps of a long argument by the buckets of their anchors. It keeps the
// cost of each later script to the few gaps that could match.
type index map[uint64][]stretch

const (
	buckets  = 1 << 18
	symbols  = buckets // the bucket of the values that may match with no letters
	markable = operators + quotes + `\#{}[`
)

var bucketSeed = maphash.MakeSeed()

func (a anchor) bucket() uint64 {
	if a.mark == '\'' {
		a.mark = '"' // a server may turn one into the other
	}
	return maphash.Comparable(bucketSeed, a) % buckets
}

func newIndex(values []*value) index {
	var marked [256]bool
	for _, b := range []byte(markable) {
		marked[b] = true
	}
	x := index{}
	for i, v := range values {
		if strings.ContainsAny(v.symbol(), operators+quotes+"#") {
			x[symbols] = append(x[symbols], stretch{value: int32(i)})
		}
		for a, gap := range anchorsIn(v.text, span{0, len(v.text)}, &marked) {
			b := a.bucket()
			x[b] = append(x[b], stretch{int32(i), int32(gap.from), int32(gap.to)})
		}
	}
	return x
}

// suspects returns, in order, the stretches of an argument that may hold a mark of r.
func (a *argument) suspects(r *lexed, trust Trust) (found []stretch) {
	if trust > Options {
		return []stretch{{to: int32(len(a.values[0].text))}} // its name
	} else if a.size <= maxWholeArgument {
		for i, v := range a.values {
			found = append(found, stretch{int32(i), 0, int32(len(v.text))})
		}
		return found
	}
	a.indexed.Do(func() { a.index = newIndex(a.values) })
	wanted := map[uint64]bool{symbols: true}
	for anchor := range r.anchors {
		wanted[anchor.bucket()] = true
	}
	for b := range wanted {
		found = append(found, a.index[b]...)
	}
	slices.SortFunc(found, func(p, q stretch) int { return int(cmp.Or(p.value-q.value, p.from-q.from, p.to-q.to)) })
	return slices.Compact(found)
}
