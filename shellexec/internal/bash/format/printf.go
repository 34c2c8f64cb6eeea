package format

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/text"
)

const maxOutput = 64 << 20

var (
	directive     = text.LazyRegexp(`(?s)^%([-+ #0']*)(\*|\d*)(\.\*|\.\d*)?[hjlLtz]*(?:\((.*?)\)(T)|(.?))`)
	integerPrefix = text.LazyRegexp(`^[-+]?(0[xX][[:xdigit:]]+|0[0-7]*|\d+)`)
	floatPrefix   = text.LazyRegexp(`^[-+]?(?i:0x[[:xdigit:]]+|(\d+\.?\d*|\.\d+)(e[-+]?\d{1,4})?|inf(inity)?|nan)`)
)

// Printf returns what printf prints, and what it complains of. zone is for %(...)T.
func Printf(layout string, args []string, zone *time.Location) (string, []error) {
	p := printer{args: args, zone: zone}
	for {
		before := len(p.args)
		for rest := layout; rest != "" && !p.stopped; {
			rest = rest[p.piece(rest):]
		}
		if p.stopped || len(p.args) == 0 || len(p.args) == before {
			return p.out.String(), p.errs
		}
	}
}

type printer struct {
	out     strings.Builder
	args    []string
	zone    *time.Location
	errs    []error
	stopped bool

	// The directive at hand. precision is negative if it has none.
	flags            string
	width, precision int
}

func (p *printer) stop(err error) { p.errs, p.stopped = append(p.errs, err), true }

func (p *printer) flag(c string) bool { return strings.Contains(p.flags, c) }

func (p *printer) next() (arg string) {
	if len(p.args) > 0 {
		arg, p.args = p.args[0], p.args[1:]
	}
	return arg
}

// piece prints the text, escape or directive that s starts with, and returns its length.
func (p *printer) piece(s string) int {
	switch i := strings.IndexAny(s+"%", `%\`); {
	case i > 0:
		p.out.WriteString(s[:i])
		return i
	case s[0] == '\\':
		return escape(&p.out, s, inFormat)
	case strings.HasPrefix(s, "%%"):
		p.out.WriteByte('%')
		return 2
	}
	m := directive().FindStringSubmatch(s)
	p.flags, p.width, p.precision = m[1], p.size(m[2]), -1
	if p.width < 0 {
		p.flags, p.width = p.flags+"-", -p.width
	}
	if m[3] != "" {
		p.precision = p.size(m[3][1:])
	}
	switch {
	case p.out.Len()+max(p.width, p.precision) > maxOutput:
		p.stop(fmt.Errorf("more than %d MiB of output", maxOutput>>20))
	case m[5] != "":
		p.text(strftime(m[4], p.time()))
	default:
		p.convert(m[6])
	}
	return len(m[0])
}

func (p *printer) size(s string) int {
	n, _ := strconv.ParseInt(s, 10, 64) // at its largest if out of range
	if s == "*" {
		n = clamp(p.integer())
	}
	return int(max(-2*maxOutput, min(n, 2*maxOutput)))
}

func (p *printer) convert(verb string) {
	switch verb {
	case "s":
		p.text(p.next())
	case "q", "Q":
		p.text(Quote(p.next()))
	case "b":
		var s string
		s, p.stopped = unescape(p.next(), inArgument)
		p.text(s)
	case "c":
		p.pad("", (p.next() + "\x00")[:1], false)
	case "d", "i":
		n := big.NewInt(clamp(p.integer()))
		p.digits(p.sign(n.Sign() < 0), n.Abs(n).String())
	case "u", "o", "x", "X":
		n := p.integer()
		bits := n.Uint64()
		if !n.IsUint64() {
			if bits = math.MaxUint64; n.Sign() < 0 {
				bits = uint64(clamp(n))
			}
		}
		prefix := ""
		if p.flag("#") && bits != 0 {
			prefix = map[string]string{"o": "0", "x": "0x", "X": "0X"}[verb]
		}
		p.digits(prefix, fmt.Sprintf("%"+strings.Replace(verb, "u", "d", 1), bits))
	case "e", "E", "f", "F", "g", "G":
		p.float(verb)
	case "a", "A", "n":
		p.stop(fmt.Errorf("%%%s is not supported: use env printf", verb))
	case "":
		p.stop(errors.New("`%': missing format character"))
	default:
		p.stop(fmt.Errorf("`%s': invalid format character", verb))
	}
}

// text prints a string. As in C, width and precision count bytes.
func (p *printer) text(s string) {
	if p.precision >= 0 {
		s = s[:min(len(s), p.precision)]
	}
	p.pad("", s, false)
}

func (p *printer) digits(prefix, s string) {
	if p.precision == 0 && s == "0" {
		s = ""
	}
	p.pad(prefix, strings.Repeat("0", max(0, p.precision-len(s)))+s, p.precision < 0)
}

func (p *printer) pad(prefix, s string, zeros bool) {
	n := max(0, p.width-len(prefix)-len(s))
	switch {
	case p.flag("-"):
		p.out.WriteString(prefix + s + strings.Repeat(" ", n))
	case zeros && p.flag("0"):
		p.out.WriteString(prefix + strings.Repeat("0", n) + s)
	default:
		p.out.WriteString(strings.Repeat(" ", n) + prefix + s)
	}
}

func (p *printer) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case p.flag("+"):
		return "+"
	case p.flag(" "):
		return " "
	}
	return ""
}

// number takes an argument, and returns as much of it as is a number.
func (p *printer) number(prefix *regexp.Regexp) string {
	arg := p.next()
	if len(arg) > 1 && (arg[0] == '\'' || arg[0] == '"') {
		r, size := utf8.DecodeRuneInString(arg[1:])
		if size == 1 {
			r = rune(arg[1])
		}
		return strconv.Itoa(int(r))
	}
	trimmed := strings.TrimLeft(arg, " \t\n")
	s := prefix.FindString(trimmed)
	if s != trimmed && arg != "'" {
		p.errs = append(p.errs, fmt.Errorf("%s: invalid number", arg))
	}
	if s == "" {
		return "0"
	}
	return s
}

func (p *printer) integer() *big.Int {
	n, _ := new(big.Int).SetString(p.number(integerPrefix()), 0)
	return n
}

func clamp(n *big.Int) int64 {
	switch {
	case n.IsInt64():
		return n.Int64()
	case n.Sign() < 0:
		return math.MinInt64
	}
	return math.MaxInt64
}

// float rounds as bash does on x86, where a long double has 64 bits of mantissa.
func (p *printer) float(verb string) {
	arg := strings.ToLower(p.number(floatPrefix()))
	magnitude := strings.TrimLeft(arg, "+-")
	s, finite := magnitude[:min(3, len(magnitude))], magnitude[0] < 'a'
	if finite {
		x, _, _ := big.ParseFloat(magnitude, 0, 64, big.ToNearestEven)
		precision := p.precision
		if precision < 0 {
			precision = 6
		}
		if letter := strings.ToLower(verb)[0]; letter == 'g' {
			s = p.general(x, max(1, precision))
		} else if s = x.Text(letter, precision); precision == 0 && letter == 'f' && p.flag("#") {
			s += "."
		}
	}
	if verb == strings.ToUpper(verb) {
		s = strings.ToUpper(s)
	}
	p.pad(p.sign(arg[0] == '-'), s, finite)
}

// general is %g.
func (p *printer) general(x *big.Float, precision int) string {
	s, suffix, _ := strings.Cut(x.Text('e', precision-1), "e")
	exponent, _ := strconv.Atoi(suffix)
	if suffix = "e" + suffix; exponent >= -4 && exponent < precision {
		s, suffix = x.Text('f', precision-1-exponent), ""
	}
	if strings.Contains(s, ".") && !p.flag("#") {
		s = strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
	}
	return s + suffix
}

func (p *printer) time() time.Time {
	if len(p.args) > 0 {
		if seconds := clamp(p.integer()); seconds != -1 && seconds != -2 {
			return time.Unix(seconds, 0).In(p.zone)
		}
	}
	return time.Now().In(p.zone)
}
