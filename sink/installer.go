package sink

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/internal/text"
)

const versionHint = `Send a bare version as a string, such as "1.4.4", "2.0.0rc1" or "^1.30.0". ` +
	`Resolve a tag or a range to a version first.`

// anyTag in InstallerTags admits every tag and range.
const anyTag = "*"

var (
	distTag = text.LazyRegexp(`^[A-Za-z][\w.-]*$`)
	// versionRange matches ranges such as "1.x" and ">=1.2 <2". No word of one could be an option.
	versionRange = text.LazyRegexp(`^[~^<>=!]*v?[\dxX*][\w.*+-]*((,| - |,? )[~^<>=!]*v?\d[\w.*+-]*)*$`)
)

// screenTag judges the value of an installer argument that is no bare version.
func (w *walker) screenTag(value []byte) {
	w.tags = w.layers.appendTags(w.tags[:0], w.layer)
	admitsAny := slices.Contains(w.tags, anyTag)
	if contains(w.tags, value) || admitsAny && len(value) <= argshape.MaxVersionLen &&
		(distTag().Match(value) || versionRange().Match(value)) && !argshape.IsArchive(value) {
		return
	}
	d := w.versionFinding(classifyNonVersion(string(value)))
	if admitsAny {
		d.FixHints = []string{`Send a version, a range or a tag, such as "1.4.4", "1.x" or "latest".`}
	} else if len(w.tags) > 0 {
		d.FixHints = append(d.FixHints, "These tags pass as they are: "+strings.Join(w.tags, ", ")+".")
	}
	w.report(d)
}

func (w *walker) versionFinding(kind, token string) Decision {
	if token != "" {
		kind += fmt.Sprintf(" (%q)", token)
	}
	return w.finding(DenyNotAVersion, token, "must be a bare version, but is "+kind, versionHint)
}

// nonVersions tells apart the things that an installer would accept in place of
// a version. The first match counts, and its first group is the token. A group
// matches fixed text only, so that no secret is repeated.
var nonVersions = []struct {
	kind    string
	pattern text.Regexp
}{
	{"empty", text.LazyRegexp(`^()$`)},
	{"a VCS reference", text.LazyRegexp(`(?i)^((?:git|hg|svn|bzr)\+|git@)`)},
	{"a path", text.LazyRegexp(`^()(?:[./\\]|~[/\\]|[A-Za-z]:)`)},
	{"a URL or package protocol", text.LazyRegexp(
		`(?i)^((?:https?|ftp|ssh|git|github|gitlab|bitbucket|gist|file|link|portal|patch|npm|jsr|workspace|` +
			`catalog):)`)},
	{"a URL or package protocol", text.LazyRegexp(`^[A-Za-z][\w+.-]*(:)`)},
	{"a package@version or scoped package name", text.LazyRegexp(`(@)`)},
	{"an installer option", text.LazyRegexp(`^(-)`)},
	{"a path", text.LazyRegexp(`()[/\\]`)},
	{"text with whitespace, which separates a second argument or package", text.LazyRegexp(`()[\s\v\pZ]`)},
	{"a name with package extras", text.LazyRegexp(`(\[)`)},
	{"a version range", text.LazyRegexp(`([<>]=?|[=!~]=|[*,])`)},
	{"a version range", text.LazyRegexp(`^()(?:[~^=]v?\d+(?:\.\d+)?|[~^=]?v?(?:\d+\.)+[xX](?:\.[xX])?)$`)},
}

// classifyNonVersion says what value is, given that it is not a bare version.
func classifyNonVersion(value string) (kind, token string) {
	start := value[:min(len(value), argshape.MaxVersionLen)]
	for _, c := range nonVersions {
		if match := c.pattern().FindStringSubmatch(start); match != nil {
			return c.kind, match[1]
		}
	}
	switch {
	case len(value) > argshape.MaxVersionLen:
		return fmt.Sprintf("longer than %d bytes", argshape.MaxVersionLen), ""
	case argshape.IsArchive([]byte(value)):
		return "an archive's name, which an installer reads as a file", ""
	case strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII }):
		return "text with characters outside ASCII", ""
	}
	return "a package name or tag, not a version", ""
}
