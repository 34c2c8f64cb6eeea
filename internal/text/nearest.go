package text

import (
	"slices"
	"strings"
)

// Nearest returns the candidate closest to name, the first of them on a tie. It
// reports false if none is close enough to be a likely slip. Case and the
// separators "_", "-" and " " are ignored.
func Nearest(name string, candidates []string) (string, bool) {
	typed := fold(name)
	best, bestCost := "", -1
	for _, candidate := range candidates {
		if cost, ok := slip(typed, fold(candidate)); ok && (bestCost < 0 || cost < bestCost) {
			best, bestCost = candidate, cost
		}
	}
	return best, bestCost >= 0
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(s string) []rune { return []rune(separators.Replace(strings.ToLower(s))) }

// slip returns the number of edits between a and b, and whether they are few
// for names of that length or one name is the start of the other.
func slip(a, b []rune) (int, bool) {
	if len(a) > len(b) {
		a, b = b, a
	}
	extra, limit := len(b)-len(a), max(1, len(b)/3)
	if len(a) >= 4 && slices.Equal(a, b[:len(a)]) {
		return extra, true
	}
	if extra > limit {
		return 0, false
	}
	edits := distance(a, b)
	return edits, edits <= limit
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b []rune) int {
	older, prev, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range prev {
		prev[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			replace := prev[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, prev[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, prev, row = prev, row, older
	}
	return prev[len(b)]
}
