package secret

import (
	"net/url"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
)

const (
	maskStart = "[secret:"

	// minBare is the length from which a value is masked wherever it stands. A shorter
	// one is masked only behind its name.
	minBare = 6
)

var (
	// setting matches a name and its value in shell, INI, TOML, YAML or JSON, and an option
	// and its value in a list of arguments. A quoted value may have several lines.
	setting = text.LazyRegexp(`(?:([\w.-]+)["']?[ \t]*[=:][ \t]*|"--([\w-]+)"\n)` +
		`("(?:[^"\\]|\\.)*"|'[^']*'|\x60[^\x60]*\x60|[^\s"'{\[][^\r\n]*)?`)
	// A config is first given a line for each JSON member and argument.
	comma        = text.LazyRegexp(`,\s*"`)
	joinedOption = text.LazyRegexp(`("--[\w-]+)=`)
	comment      = text.LazyRegexp(`\s+#.*$`)

	// What a setting's name says of its value.
	secretName = text.LazyRegexp(`(?i)secret|token|passw(or)?d|passphrase|credential|authorization|` +
		`(key|pass|pwd|auth|salt|(^|[_.-])(pat|pin|pw))s?($|[_.-])`)
	plainName = text.LazyRegexp(`(?i)(ur[il]|path|file|dir|host|port|name|user|type|mode|provider|driver|helper|` +
		`header|prefix|domain|issuer|audience|algorithm|length|ttl|timeout|expiry|expires_?in|enabled|bypass|` +
		`signingkey|email|scopes?|method|limit|size|count|region|version|tokenizer|strategy|manager|backend|` +
		`lifetime|seconds|minutes|rounds|realm|format|[_.-]id|max_?\w*tokens)$`)
	// In a .env file these say so too, unless the name also speaks of a secret.
	plainSetting = text.LazyRegexp(`(?i)(^|_)(env(ironment)?|stage|model|bucket|title|level|lang(uage)?|locale|tz|` +
		`(time)?zone|image|tag|opt(ion)?s|flags|args|project|app|service|queue|topic|table|db|database|schema|index|` +
		`branch|namespace|theme|module|profiles?|platform|target|connection|adapter|engine|channel)$`)
	link = text.LazyRegexp(`^\w+://`)

	// ordinary matches what is no secret under any name: switches, small numbers, paths,
	// references to variables and what examples put in a secret's place.
	ordinary = text.LazyRegexp(`(?i)^(true|false|yes|no|on|off|null|none|\d{0,5}|(\.{1,2}|~)/.*|(/[\w.-]+)+\.\w+|` +
		`\$[{(].*|\$[a-z_]+|<.*>|x+|\*+|your[-_ ].*|change[-_]?me.*|` +
		`password|secret|postgres|mysql|redis|root|admin|user|guest|test(ing)?|dev(elopment)?|local|example|token)$`)

	// settingLike matches the values in a .env file that are taken for no secret unless their name
	// says so: short words, phrases, amounts, versions, addresses, hosts, paths, URLs and expansions.
	settingLike = text.LazyRegexp(`^([[:alpha:]]{1,7}|(?i:localhost|production|disabled|required|standard)|` +
		`\pL+([,.!?:]? +[\pL\d]+)+[.!?]?|v?\d{1,10}([.:,_-]\d{1,5})*[[:alpha:]]{0,3}|#[[:xdigit:]]+|` +
		`([\w.+-]+@)?(localhost|[a-z\d-]+(\.[a-z\d-]+)*\.[a-z]+)(:\d+)?|[\w.~*:@-]*(/[\w.*:@-]*)+|` +
		`[\w+]+://.*|.*\$[{(A-Z].*|[\w.:-]+(, ?[\w.:-]+)+|[\w ]+=.*;.*|[{\[].*|` +
		`[a-z-]+\d+(\.\d+)+|[A-Z]:\\.*)$`)
	word = text.LazyRegexp(`^[[:alpha:]_-]{1,11}$`)

	// embedded matches secrets by their form, each as its first group.
	embedded = text.LazyRegexp(`://[^\s/:@"']*:([^\s/"']+)@|://([\w.~%-]{16,})@|/t/([\w-]{16,})/|` +
		`(?i:\b(?:bearer|basic)) +([\w.~+/=-]{8,})|` +
		`\b((?:sk|rk|gh[opsur]|github_pat|glpat|xox[abprs]|npm|pypi|hf)[-_][\w-]{16,}|AKIA[A-Z\d]{16}|eyJ[\w.-]{30,})`)

	run     = text.LazyRegexp(`[\w+=-]{16,}`)
	random  = text.LazyRegexp(`[[:alnum:]]{12,}`)
	mixture = text.LazyRegexp(`\d[[:alpha:]]+\d|[[:alpha:]]\d+[[:alpha:]]|[[:alpha:]]{2}\d{6}|([a-z]+[A-Z]+){4}`)
)

// find returns the secret values in a file's content. In a .env file, any value counts
// that does not look like a setting; a config has many that are only hashes and ids.
func find(content string, dotenv bool) []value {
	f := finder{dotenv: dotenv}
	if !dotenv {
		content = comma().ReplaceAllString(joinedOption().ReplaceAllString(content, `$1","`), "\n\"")
	}
	f.addSettings(content, 0)
	f.addEmbedded("token", content) // a URL need not be a value: git's [url "…"] and .git-credentials
	return f.values
}

type finder struct {
	dotenv bool
	values []value
}

// add adds a secret that is masked only behind context.
func (f *finder) add(name, context, secret string) {
	if !ordinary().MatchString(secret) {
		name = name[max(0, len(name)-40):]
		f.values = append(f.values, value{[]byte(context + secret), len(context), maskStart + name + "]"})
	}
}

// addNamed is add, but a long secret is masked wherever it stands.
func (f *finder) addNamed(name, context, secret string) {
	if len(secret) >= minBare {
		context = ""
	}
	f.add(name, context, secret)
}

func (f *finder) addEmbedded(name, content string) {
	for _, m := range embedded().FindAllStringSubmatch(content, maxValues) {
		secret := strings.Join(m[1:], "")
		f.addNamed(name, m[0][:strings.LastIndex(m[0], secret)], secret)
		if decoded, err := url.PathUnescape(secret); err == nil && len(decoded) >= minBare {
			f.add(name, "", decoded)
		}
	}
}

func (f *finder) addSettings(content string, depth int) {
	for _, m := range setting().FindAllStringSubmatch(content, maxValues) {
		name, written := m[1]+m[2], m[3]
		if written == "" {
			continue
		}
		context := strings.TrimSuffix(m[0], written)
		if strings.ContainsAny(written[:1], "\"'`") {
			context, written = context+written[:1], written[1:max(1, len(written)-1)]
		} else {
			written = strings.TrimSpace(comment().ReplaceAllString(written, ""))
		}
		unescaped := unescaper.Replace(written)
		switch {
		case secretName().MatchString(name) && !plainName().MatchString(name) && !link().MatchString(written):
			f.addNamed(name, context, written)
			f.addNamed(name, context, unescaped)
			for line := range strings.Lines(unescaped) { // a diff or "cat -n" puts text between them
				if line = strings.TrimSpace(line); f.dotenv && len(line) >= minBare && !strings.HasPrefix(line, "-----") {
					f.add(name, "", line)
				}
			}
		case f.dotenv && isRandom(written) && !strings.ContainsAny(written, " /"):
			f.add(name, "", written)
		case f.dotenv && depth == 0 && strings.Contains(context, "=") && mayBeSecret(name, written):
			if !word().MatchString(written) { // which is too likely to stand elsewhere in its own right
				context = ""
			}
			f.add(name, context, written)
		}
		f.addEmbedded(name, written)
		for _, part := range run().FindAllString(unescaped, -1) {
			if f.dotenv && isRandom(part) {
				f.add(name, "", part)
			}
		}
		// A value may hold settings itself: a query, a connection string, JSON.
		if depth < 3 {
			f.addSettings(separators.Replace(unescaped), depth+1)
		}
	}
}

var (
	unescaper  = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`, `\$`, "$")
	separators = strings.NewReplacer("&", "\n", ";", "\n", "?", "\n")
)

// mayBeSecret judges a value in a .env file whose name does not call it a secret.
func mayBeSecret(name, value string) bool {
	return len(value) >= minBare && !plainName().MatchString(name) && !plainSetting().MatchString(name) &&
		!settingLike().MatchString(value)
}

// InPath reports whether a URL in line has a token in its path, as those of some private registries do.
func InPath(line string) bool {
	return slices.ContainsFunc(pathPart().FindAllString(line, -1), isRandom)
}

var pathPart = text.LazyRegexp(`[^/]/[\w-]{16,}\b`)

func isRandom(s string) bool {
	return slices.ContainsFunc(random().FindAllString(s, -1), mixture().MatchString)
}
