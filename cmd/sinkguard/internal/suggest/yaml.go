package suggest

import (
	"fmt"
	"strings"

	"github.com/sinkguard/sinkguard/cmd/sinkguard/internal/config"
	"github.com/sinkguard/sinkguard/internal/text"
)

const lineWidth = 110

// A document is YAML being written, a line at a time.
type document struct {
	strings.Builder
	depth int
}

func (d *document) line(text string) {
	d.WriteString(strings.Repeat("  ", d.depth) + text + "\n")
}

func (d *document) blank() { d.WriteString("\n") }

// under writes a key, and what body writes as its value.
func (d *document) under(key string, body func()) {
	d.line(config.Quote(key) + ":")
	d.depth++
	body()
	d.depth--
}

// comment writes a paragraph. No text can end the comment, or reach a terminal
// as a control character.
func (d *document) comment(format string, args ...any) {
	d.wrap("# ", "# ", fmt.Sprintf(format, args...))
}

// item writes an indented paragraph of a comment.
func (d *document) item(format string, args ...any) {
	d.wrap("#   ", "#     ", fmt.Sprintf(format, args...))
}

func (d *document) wrap(first, rest, str string) {
	words := strings.Split(text.Line(str), " ")
	line := first + words[0]
	for _, word := range words[1:] {
		if 2*d.depth+len(line)+len(word) >= lineWidth {
			d.line(strings.TrimRight(line, " "))
			line = rest + word
		} else {
			line += " " + word
		}
	}
	d.line(strings.TrimRight(line, " "))
}

// list writes a key and its items, which are YAML already, unless there are none.
func (d *document) list(key string, items []string) {
	oneLine := config.Quote(key) + ": [" + strings.Join(items, ", ") + "]"
	switch {
	case len(items) == 0:
	case 2*d.depth+len(oneLine) <= lineWidth:
		d.line(oneLine)
	default:
		d.under(key, func() {
			for _, item := range items {
				d.line("- " + item)
			}
		})
	}
}

func (d *document) settings(all config.Settings) {
	for _, s := range all {
		switch {
		case len(s.Keys) > 0:
			d.under(s.Key, func() { d.settings(s.Keys) })
		case len(s.Items) > 0:
			d.list(s.Key, s.Items)
		default:
			d.line(config.Quote(s.Key) + ": " + s.Value)
		}
	}
}
