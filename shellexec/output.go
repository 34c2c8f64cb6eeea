package shellexec

import (
	"crypto/rand"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sinkguard/sinkguard/shellexec/internal/capture"
)

const (
	// resultRoom is for a result's output, steps and writes, as JSON. That leaves room for
	// its notes within 40,000 characters, at which some clients cut it.
	resultRoom = 35_000
	// writesRoom is the part of that which the list of writes may take.
	writesRoom = 10_000
	// maxOutputFiles is how many files of cut output a session keeps.
	maxOutputFiles = 8
)

// takeOutput moves the output so far into result, and reports whether stdout was cut.
// It comes after the result's steps and writes are set.
func (c *call) takeOutput(result *Result, more bool) (stdoutCut bool) {
	if !more {
		c.stdout.Flush()
		c.stderr.Flush()
	}
	whole := c.log.Rotate()
	room := c.outputRoom(result)
	// Each stream has half, and what the other leaves.
	stdoutRoom, stderrRoom := max(room/2, room-c.stderr.Width()), max(room/2, room-c.stdout.Width())
	var stderrCut bool
	result.Stdout, stdoutCut = c.stdout.Take(more, stdoutRoom)
	result.Stderr, stderrCut = c.stderr.Take(more, stderrRoom)
	result.Truncated = stdoutCut || stderrCut
	c.session.keepOutput(whole, result)
	if more || c.background || !c.grant.ReadOnly {
		// The call, or the person while it ran, may have made a file with new values.
		secrets := &c.session.executor.secrets
		if more || c.record == nil {
			c.session.executor.tracker.Load().Current() // otherwise the end of the call has looked
		}
		c.loadSecrets()
		result.Stdout, result.Stderr = secrets.Mask(result.Stdout), secrets.Mask(result.Stderr)
	}
	c.noteHiddenReads(result)
	c.noteUnignored(result)
	return stdoutCut
}

// outputRoom shortens a long list of writes, and returns the room that is left for output.
func (c *call) outputRoom(result *Result) int {
	const perWrite, perStep = len(`{"path":"","op":"create"},`), 90
	if c.config.MaxOutput > defaultMaxOutput {
		return math.MaxInt
	}
	used := 0
	for i, w := range result.Writes {
		if used+perWrite+len(w.Path) > writesRoom {
			result.Writes, result.MoreWrites = result.Writes[:i], result.MoreWrites+len(result.Writes)-i
			break
		}
		used += perWrite + len(w.Path)
	}
	for _, step := range result.Steps {
		used += perStep + len(step.Command)
	}
	return (resultRoom - used) / 2 // a tool's result has the output twice: as text, and structured
}

// printed reports whether pattern matches the output that no result has held yet.
func (c *call) printed(pattern *regexp.Regexp) bool {
	// The log is bounded, and the buffers have the end.
	stdout, _ := c.stdout.Text()
	stderr, _ := c.stderr.Text()
	return pattern.MatchString(stdout) || pattern.MatchString(stderr) || c.log.Match(pattern)
}

// createOutputFile makes a file in the temp directory of the session's commands.
func (s *Session) createOutputFile() (*os.File, error) {
	root, err := os.OpenRoot(s.temp) // they may have left links there
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	name := "tmp/sinkguard-output-" + strings.ToLower(rand.Text()[:8])
	return root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
}

// keepOutput saves the whole output of a result that was cut, and removes what is not needed.
func (s *Session) keepOutput(whole *capture.Segment, result *Result) {
	path, saved := whole.Close(result.Truncated)
	if path == "" {
		return
	}
	unwanted := filepath.Base(path)
	if saved {
		result.OutputFile = filepath.Join(s.config().Tier.TempDir(s.temp), unwanted)
		if whole.Partial {
			result.note("The first %d MiB of the output are in %s.", capture.MaxSaved>>20, result.OutputFile)
		} else {
			result.note("The whole output is in %s; page through it with sed -n, or search it.", result.OutputFile)
		}
		s.mu.Lock()
		if s.saved, unwanted = append(s.saved, unwanted), ""; len(s.saved) > maxOutputFiles {
			unwanted, s.saved = s.saved[0], s.saved[1:]
		}
		s.mu.Unlock()
	}
	if unwanted != "" {
		inRoot(s.temp, func(temp *os.Root) { _ = temp.Remove("tmp/" + unwanted) }) // it goes with the session anyway
	}
}
