package capture

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestKeepsBothEndsWithTrueCounts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		limit := 8 + random.IntN(60)
		var input string
		for range random.IntN(120) {
			input += []string{"a", "é", "語", "🙂"}[random.IntN(4)]
		}
		buffer := New(limit)
		for rest := input; rest != ""; {
			n := min(len(rest), 1+random.IntN(3*limit))
			_, _ = buffer.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		if len(buffer.tail) > 2*limit {
			t.Fatalf("limit %d: holds %d bytes", limit, len(buffer.tail))
		}
		text, cut := buffer.Text()
		if len(input) <= limit {
			if cut || text != input {
				t.Fatalf("limit %d: %q became %q", limit, input, text)
			}
			continue
		}
		parts := strings.Split(text, "\n")
		head, tail := parts[0], parts[2]
		kept := len(head) + len(tail)
		if !cut || !strings.HasPrefix(input, head) || !strings.HasSuffix(input, tail) || kept > limit ||
			kept < limit-6 ||
			parts[1] != fmt.Sprintf("[... %d of %d bytes omitted ...]", len(input)-kept, len(input)) {
			t.Fatalf("limit %d: %q became %q", limit, input, text)
		}
	}
}

func TestReplacesBadUTF8(t *testing.T) {
	buffer := New(100)
	_, _ = buffer.Write([]byte("a\xffb"))
	if text, _ := buffer.Text(); !utf8.ValidString(text) || text != "a\uFFFDb" {
		t.Errorf("got %q", text)
	}
}

func TestTakeGivesEachCharacterOnce(t *testing.T) {
	const input = "aé語🙂b🙂語"
	for size := 1; size <= len(input); size++ {
		buffer, got := New(len(input)), ""
		for chunk := range slices.Chunk([]byte(input), size) {
			_, _ = buffer.Write(chunk)
			text, _ := buffer.Take(true, 1<<30)
			got += text
		}
		if rest, _ := buffer.Take(false, 1<<30); got+rest != input {
			t.Errorf("in chunks of %d: %q", size, got+rest)
		}
	}
}
