package format

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/text"
)

var (
	timeDirective = text.LazyRegexp(`%-?.`)

	timeLayouts = map[byte]string{
		'a': "Mon", 'A': "Monday", 'b': "Jan", 'h': "Jan", 'B': "January", 'c': time.ANSIC, 'd': "02", 'D': "01/02/06",
		'e': "_2", 'F': time.DateOnly, 'H': "15", 'I': "03", 'j': "002", 'm': "01", 'M': "04", 'p': "PM", 'P': "pm",
		'r': "03:04:05 PM", 'R': "15:04", 'S': "05", 'T': time.TimeOnly, 'x': "01/02/06", 'X': time.TimeOnly,
		'y': "06", 'Y': "2006", 'z': "-0700", 'Z': "MST", 'n': "\n", 't': "\t", '%': "%",
	}
)

// strftime formats a time in the C locale.
func strftime(layout string, t time.Time) string {
	year, week := t.ISOWeek()
	day, weekday := t.YearDay()-1, int(t.Weekday())
	computed := map[byte]string{
		's': fmt.Sprint(t.Unix()), 'w': fmt.Sprint(weekday), 'u': fmt.Sprint((weekday+6)%7 + 1),
		'C': fmt.Sprintf("%02d", t.Year()/100), 'G': fmt.Sprint(year), 'g': fmt.Sprintf("%02d", year%100),
		'k': fmt.Sprintf("%2d", t.Hour()), 'l': fmt.Sprintf("%2d", (t.Hour()+11)%12+1), 'V': fmt.Sprintf("%02d", week),
		'U': fmt.Sprintf("%02d", (day+7-weekday)/7), 'W': fmt.Sprintf("%02d", (day+7-(weekday+6)%7)/7),
	}
	return timeDirective().ReplaceAllStringFunc(cmp.Or(layout, "%X"), func(d string) string {
		letter := d[len(d)-1]
		s := cmp.Or(computed[letter], t.Format(timeLayouts[letter]), d)
		if d[1] == '-' {
			return cmp.Or(strings.TrimLeft(s, "0 "), "0")
		}
		return s
	})
}
