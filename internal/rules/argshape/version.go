package argshape

import (
	"bytes"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/text"
)

// MaxVersionLen is the length past which npm stops reading text as a version.
const MaxVersionLen = 256

var (
	pep440 = text.LazyRegexp(`(?i)^v?(\d+!)?\d+(\.\d+)*` + // epoch and release
		`([-_.]?(a|b|c|rc|alpha|beta|pre|preview)[-_.]?\d*)?` +
		`(-\d+|[-_.]?(post|rev|r)[-_.]?\d*)?` +
		`([-_.]?dev[-_.]?\d*)?` +
		`(\+[a-z\d]+([-_.][a-z\d]+)*)?$`) // local version

	semver = text.LazyRegexp(`^[~^=]?v?` + number + `\.` + number + `\.` + number +
		`(-` + preRelease + `(\.` + preRelease + `)*)?` +
		`(\+[\dA-Za-z-]+(\.[\dA-Za-z-]+)*)?$`)

	// archive matches the endings that make npm or pip look for a file. Some
	// releases of npm take any character for the dot in "tar.gz".
	archive = text.LazyRegexp(`(?i)\.(tgz|tar|tar.gz|zip|whl|tbz|txz|tlz|tar\.(bz2|xz|lz|lzma))$`)
)

const (
	number     = `(0|[1-9]\d*)`
	preRelease = `(` + number + `|\d*[A-Za-z-][\dA-Za-z-]*)`
)

// IsVersion reports whether the whole of text is a PEP 440 version, or a
// semantic version after npm's optional ^, ~ or = and v, that no installer
// would take for a file.
func IsVersion(text []byte) bool {
	if len(text) > MaxVersionLen {
		return false
	}
	if isDottedNumber(text) {
		return true // most versions, at a fraction of a pattern's cost
	}
	if rest := bytes.TrimLeft(text, "~^=vV"); len(rest) == 0 || rest[0] < '0' || rest[0] > '9' {
		return false // most other text
	}
	isASCII := utf8.RuneCount(text) == len(text) // (?i) would take the Kelvin sign for a k
	return isASCII && (semver().Match(text) || pep440().Match(text)) && !IsArchive(text)
}

// IsArchive reports whether text ends like the name of a package archive.
func IsArchive(text []byte) bool {
	const longest = len(".tar.lzma")
	return archive().Match(text[max(len(text)-longest, 0):])
}

func isDottedNumber(text []byte) bool {
	afterDigit := false
	for _, c := range text {
		digit := '0' <= c && c <= '9'
		if !digit && (c != '.' || !afterDigit) {
			return false
		}
		afterDigit = digit
	}
	return afterDigit
}
