//go:build unix

package bash

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/internal/text"
)

func (sh *shell) timeClause(c *syntax.TimeClause) {
	if u := unsupportedNode(c); u != nil {
		sh.refuse(u)
		return
	}
	start, user, sys := time.Now(), sh.run.userTime.Load(), sh.run.sysTime.Load()
	if c.Stmt != nil {
		sh.stmt(c.Stmt)
	}
	layout := "\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS"
	if c.PosixFormat {
		layout = "real %2R\nuser %2U\nsys %2S"
	} else if v := sh.vars.Get("TIMEFORMAT"); v.IsSet() {
		layout = v.String()
	}
	if layout != "" {
		sh.printErr(formatTimes(layout, time.Since(start),
			time.Duration(sh.run.userTime.Load()-user), time.Duration(sh.run.sysTime.Load()-sys)) + "\n")
	}
}

func (sh *shell) times([]string) int {
	return sh.print(formatTimes("0m0.000s 0m0.000s\n%3lU %3lS\n", 0, time.Duration(sh.run.userTime.Load()), time.Duration(sh.run.sysTime.Load())))
}

var timeField = text.LazyRegexp(`%(?:[%P]|(\d?)(l?)[RUS])`)

// formatTimes fills in a TIMEFORMAT.
func formatTimes(layout string, elapsed, user, sys time.Duration) string {
	return timeField().ReplaceAllStringFunc(layout, func(field string) string {
		m, letter := timeField().FindStringSubmatch(field), field[len(field)-1]
		digits, _ := strconv.Atoi(cmp.Or(m[1], "3"))
		d := map[byte]time.Duration{'R': elapsed, 'U': user, 'S': sys}[letter]
		switch {
		case letter == '%':
			return "%"
		case letter == 'P':
			return fmt.Sprintf("%.2f", 100*float64(user+sys)/float64(max(elapsed, 1)))
		case m[2] == "l":
			return fmt.Sprintf("%dm%.*fs", int(d.Minutes()), min(digits, 3), (d % time.Minute).Seconds())
		}
		return fmt.Sprintf("%.*f", min(digits, 3), d.Seconds())
	})
}
