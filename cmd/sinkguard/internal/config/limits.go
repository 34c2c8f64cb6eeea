package config

import "github.com/goccy/go-yaml/token"

// The parser keeps the whole key path of every value, so a small file could
// otherwise take gigabytes, and its time grows with the square of the keys.
const (
	maxFileSize = 256 << 10
	maxTokens   = 50_000
	maxKeys     = 4_000
	maxDepth    = 32
	maxKeySize  = 256
	maxNodes    = 200_000 // with aliases written out
)

// checkLimits refuses, before parsing, what would be costly to parse.
func checkLimits(tokens token.Tokens) *Error {
	if len(tokens) > maxTokens {
		return errorf(0, "", "a config may hold at most %d keys, values and punctuation marks", maxTokens)
	}
	var columns []int // of the keys and dashes that enclose the token
	brackets, keys := 0, 0
	for _, t := range tokens {
		brackets = max(0, brackets+bracketStep(t))
		opener := t.Type == token.SequenceEntryType || t.Type == token.MappingKeyType
		if t.NextType() == token.MappingValueType {
			opener = true
			if keys++; keys > maxKeys {
				return errorf(t.Position.Line, "", "a config may hold at most %d keys; one glob can stand for many tools", maxKeys)
			}
			if len(t.Value) > maxKeySize {
				return errorf(t.Position.Line, "", "a key may be at most %d bytes long", maxKeySize)
			}
		}
		if opener && brackets == 0 {
			for len(columns) > 0 && columns[len(columns)-1] >= t.Position.Column {
				columns = columns[:len(columns)-1]
			}
			columns = append(columns, t.Position.Column)
		}
		if brackets+len(columns) > maxDepth {
			return errorf(t.Position.Line, "", "values are nested more than %d deep", maxDepth)
		}
	}
	return nil
}
