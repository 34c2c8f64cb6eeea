package secret

import (
	"net/url"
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
	link = text.LazyRegexp(`^\w+://`)

	// ordinary matches what is no secret under any name: switches, small numbers, paths,
	// references to variables and what examples put in a secret's place.
	ordinary = text.LazyRegexp(`(?i)^(true|false|yes|no|on|off|null|none|\d{0,5}|(\.{1,2}|~)/.*|(/[\w.-]+)+\.\w+|` +
		`\$[{(].*|\$[a-z_]+|<.*>|x+|\*+|your[-_ ].*|change[-_]?me.*|` +
		`password|secret|postgres|mysql|redis|root|admin|user|guest|test(ing)?|dev(elopment)?|local|example|token)$`)

	// embedded matches secrets by their form, each as its first group.
	embedded = text.LazyRegexp(`://[^\s/:@"']*:([^\s/"']+)@|://([\w.~%-]{16,})@|/t/([\w-]{16,})/|` +
		`(?i:\b(?:bearer|basic)) +([\w.~+/=-]{8,})|` +
		`\b((?:sk|rk|gh[opsur]|github_pat|glpat|xox[abprs]|npm|pypi|hf)[-_][\w-]{16,}|AKIA[A-Z\d]{16}|eyJ[\w.-]{30,})`)

	run     = text.LazyRegexp(`[\w+=-]{16,}`)
	random  = text.LazyRegexp(`[[:alnum:]]{12,}`)
	mixture = text.LazyRegexp(`\d[[:alpha:]]+\d|[[:alpha:]]\d+[[:alpha:]]|[[:alpha:]]{2}\d{6}|([a-z]+[A-Z]+){4}`)
)

// find returns the secret values in a file's content. In a .env file, any value with a
// random part counts; a config has many that are only hashes and ids.
func find(content string, dotenv bool) (values []value) {
	add := func(name, context, secret string) {
		if !ordinary().MatchString(secret) {
			if len(secret) >= minBare {
				context = ""
			}
			name = name[max(0, len(name)-40):]
			values = append(values, value{[]byte(context + secret), len(context), maskStart + name + "]"})
		}
	}
	var settings func(content string, depth int)
	settings = func(content string, depth int) {
		for _, at := range setting().FindAllStringSubmatchIndex(content, maxValues) {
			if at[6] < 0 {
				continue
			}
			name, start, end := content[max(at[2], at[4]):max(at[3], at[5])], at[6], at[7]
			written := strings.TrimSpace(comment().ReplaceAllString(content[start:end], ""))
			if strings.ContainsAny(content[start:start+1], "\"'`") {
				start++
				written = content[start : end-1]
			}
			if secretName().MatchString(name) && !plainName().MatchString(name) && !link().MatchString(written) {
				add(name, content[at[0]:start], written)
				add(name, content[at[0]:start], unescaper.Replace(written))
			} else if dotenv && isRandom(written) && !strings.ContainsAny(written, " /") {
				add(name, "", written)
			}
			for _, m := range embedded().FindAllStringSubmatch(written, -1) {
				secret := strings.Join(m[1:], "")
				add(name, m[0][:strings.LastIndex(m[0], secret)], secret)
				if decoded, err := url.PathUnescape(secret); err == nil && len(decoded) >= minBare {
					add(name, "", decoded)
				}
			}
			if dotenv {
				for _, part := range run().FindAllString(unescaper.Replace(written), -1) {
					if isRandom(part) {
						add(name, "", part)
					}
				}
			}
			// A value may hold settings itself: a query, a connection string, JSON.
			if depth < 3 {
				settings(separators.Replace(unescaper.Replace(written)), depth+1)
			}
		}
	}
	if !dotenv {
		content = comma().ReplaceAllString(joinedOption().ReplaceAllString(content, `$1","`), "\n\"")
	}
	settings(content, 0)
	// A URL need not be a value: git's [url "…"] and .git-credentials.
	for _, m := range embedded().FindAllStringSubmatch(content, maxValues) {
		secret := strings.Join(m[1:], "")
		add("token", m[0][:strings.LastIndex(m[0], secret)], secret)
	}
	return values
}

var (
	unescaper  = strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`, `\$`, "$")
	separators = strings.NewReplacer("&", "\n", ";", "\n", "?", "\n")
)

func isRandom(s string) bool {
	for _, part := range random().FindAllString(s, -1) {
		if mixture().MatchString(part) {
			return true
		}
	}
	return false
}
