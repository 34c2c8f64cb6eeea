package jsonrpc

const (
	maxOutline       = 1 << 20
	maxOutlineString = 4 << 10
)

// An outline keeps the envelope of a message, or of each member of a batch, as
// the message streams past. Nested values and long strings are emptied:
//
//	{"result":{},"jsonrpc":"2.0","id":7}
//
// The start of the line would not do, as the TypeScript SDK writes the id last.
type outline struct {
	text  []byte
	depth int

	inString, escaped bool
	stringAt, length  int // of the current string: offset in text, bytes seen
}

func (o *outline) write(p []byte) {
	for _, c := range p {
		if o.inString {
			o.stringByte(c)
			continue
		}
		switch c {
		case ' ', '\t', '\r', '\n':
		case '{', '[':
			o.keep(c)
			o.depth++
		case '}', ']':
			o.depth--
			o.keep(c)
		case '"':
			o.keep(c)
			o.inString, o.stringAt, o.length = true, len(o.text), 0
		default:
			o.keep(c)
		}
	}
}

func (o *outline) stringByte(c byte) {
	o.inString = o.escaped || c != '"'
	o.escaped = !o.escaped && c == '\\'
	if o.length++; o.length > maxOutlineString {
		o.text = o.text[:o.stringAt]
		if o.inString {
			return
		}
	}
	o.keep(c)
}

func (o *outline) keep(c byte) {
	inEnvelope := o.depth <= 1 || o.depth == 2 && len(o.text) > 0 && o.text[0] == '['
	if inEnvelope && len(o.text) < maxOutline {
		o.text = append(o.text, c)
	}
}
