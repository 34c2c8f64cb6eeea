// Package secret finds the secret values in .env files and tools' configs, and
// masks them in text. It stops accidents: a value that a program encodes passes.
package secret

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

const (
	maxFile   = 1 << 20 // bytes read of each file
	maxValues = 4096    // later ones are not masked

	// A text that starts like a value for this many bytes is masked as far as it
	// agrees, so that a value which was cut short does not show.
	anchorSize = 16
)

// Set is the secret values seen so far. It only grows, so a key that was replaced
// stays masked. The zero value is empty, and it is safe for concurrent use.
type Set struct {
	mu     sync.Mutex
	values []value                // only appended to
	files  map[string]os.FileInfo // as they were when read
	exempt []value
}

type value struct {
	text []byte
	kept int // leading bytes of text that only give the context, and stay
	mask string
}

func (v *value) anchor() []byte { return v.text[:min(len(v.text), v.kept+anchorSize)] }

func (v *value) in(list []value) bool {
	return slices.ContainsFunc(list, func(other value) bool { return bytes.Equal(v.text, other.text) })
}

func (s *Set) all() []value {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values
}

// Load adds the values in the files at paths. It skips those that are missing,
// unreadable or unchanged since the last call.
func (s *Set) Load(paths ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, path := range paths {
		info, err := os.Stat(path)
		old := s.files[path]
		if err != nil || !info.Mode().IsRegular() ||
			os.SameFile(info, old) && info.Size() == old.Size() && info.ModTime().Equal(old.ModTime()) {
			continue
		}
		if s.files == nil {
			s.files = map[string]os.FileInfo{}
		}
		s.files[path] = info
		s.add(path, workspace.ReadRegular(path, maxFile))
	}
}

// Add adds the values in data, which is or was the content of the file at path.
func (s *Set) Add(path string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.add(path, data[:min(len(data), maxFile)])
}

func (s *Set) add(path string, data []byte) {
	for _, v := range valuesOf(path, data) {
		if len(s.values) < maxValues && !v.in(s.exempt) && !v.in(s.values) {
			s.values = append(s.values, v)
		}
	}
}

func valuesOf(path string, data []byte) []value {
	return find(text.Decode(data), workspace.IsEnvLike(filepath.Base(path)))
}

// Exempt keeps those values of the file at path from being added that known spells out.
// A value that was added before stays masked.
func (s *Set) Exempt(path, known string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range valuesOf(path, workspace.ReadRegular(path, maxFile)) {
		if len(s.exempt) < maxValues && strings.Contains(known, string(v.text[v.kept:])) && !v.in(s.exempt) {
			s.exempt = append(s.exempt, v)
		}
	}
}

// Mask returns str with each value replaced by [secret:NAME].
func (s *Set) Mask(str string) string {
	if len(s.all()) == 0 {
		return str
	}
	stream := s.Stream()
	return string(stream.Next([]byte(str))) + string(stream.Flush())
}

// Unmask returns an edit's old and new text with the values back in place of the masks in the old, as
// content holds them. The edit can then take a secret out of its file, or keep it. A value that is
// masked only behind its name is put back only there, since a result would show it anywhere else.
func (s *Set) Unmask(from, to, content string) (string, string) {
	content = strings.ReplaceAll(content, "\r\n", "\n")
	values := map[string]string{}
	for at := 0; strings.Contains(from[at:], maskStart); at++ {
		at += strings.Index(from[at:], maskStart)
		// Several values may have one mask, so the text before it decides.
		for _, v := range s.all() {
			name, secret := string(v.text[:v.kept]), string(v.text[v.kept:])
			if rest, ok := strings.CutPrefix(from[at:], v.mask); ok && strings.HasSuffix(from[:at], name) &&
				strings.Contains(content, strings.ReplaceAll(from[:at], "\r\n", "\n")+secret) {
				shown, value := name+v.mask, name+secret
				if other, ok := values[shown]; ok && other != value {
					value = shown // nothing tells which of them the new text means
				}
				from, values[shown] = from[:at]+secret+rest, value
				break
			}
		}
	}
	var pairs []string
	for shown, value := range values {
		pairs = append(pairs, shown, value)
	}
	return from, strings.NewReplacer(pairs...).Replace(to)
}

// MaskIn returns a mask that str holds, or "". Text with one was most likely copied
// from a result, and would overwrite the value that it stands for.
func (s *Set) MaskIn(str []byte) string {
	if bytes.Contains(str, []byte(maskStart)) {
		for _, v := range s.all() {
			if bytes.Contains(str, []byte(v.mask)) {
				return v.mask
			}
		}
	}
	return ""
}
