package history

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
)

// How much of an entry a listing shows.
const (
	briefLines = 12
	briefBytes = 2000
	briefPaths = 20
)

const indent = "    "

func printJSON(w io.Writer, e entry) error {
	if e.Writes == nil {
		e.Writes = []write{}
	}
	e.Time = e.Time.UTC()
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false) // commands are full of < > &
	if err := encoder.Encode(e); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, text.JSON(strings.TrimSuffix(line.String(), "\n")))
	return err
}

// details returns what stands under an entry's heading. It is all indented, and
// each line of a command is marked, so that no command can pass for another
// entry or for a changed file. Unless full is set, long parts are shortened.
func details(e entry, root string, full bool) string {
	var b strings.Builder
	line := func(str string) { b.WriteString(indent + text.Line(str) + "\n") }
	list := func(items []string) {
		for i, item := range items {
			if i == briefPaths && !full {
				line(fmt.Sprintf("… %d more; see %s", len(items)-i, whereToSeeAll(e)))
				return
			}
			line(item)
		}
	}

	if rel, ok := workspace.Rel(root, e.Cwd); ok && e.Cwd != root {
		line("in " + rel)
	} else if e.Cwd != "" && e.Cwd != root && e.Cwd != "." {
		line("in " + e.Cwd)
	}
	switch {
	case e.Undoes != "": // the heading says it all
	case e.Command != "":
		b.WriteString(commandLines(e, full))
	case e.Tool != "":
		line(strings.TrimSpace(e.Tool + " " + e.Path))
	}
	if e.Detail != "" {
		line("refused: " + e.Detail)
	}
	if e.Approval != "" {
		line(strings.TrimSpace("approval: " + e.Approval + "  " + e.ApprovalID))
	}
	if e.Error != "" {
		line("error: " + e.Error)
	}
	list(describe("", e.Writes))
	if e.folded != "" {
		line(e.folded)
	}
	list(describe("git: ", e.Git))
	list(describe("put back: ", e.Reverted))
	if len(e.Reverted) > 0 {
		line("if that was your own edit: sinkguard undo --put-back " + e.ChangeID)
	}
	if e.RestoredGitDir != "" {
		line("put back: the removed repository, in " + e.RestoredGitDir)
	}
	if !e.Undone {
		list(prefixed("PROTECTED, and not put back: ", e.NotReverted))
	}
	list(prefixed("cannot be restored: ", e.Unrestorable))
	list(prefixed("undone only in part, since someone else wrote it too: ", e.Partial))
	if e.Uncertain && !e.Undone {
		line("uncertain: some of this may be your own work; to revert it anyway: sinkguard undo --force " + e.ChangeID)
	}
	if len(e.Overlaps) > 0 {
		line("overlaps: ran beside other calls")
	}
	return b.String()
}

func heading(e entry) string {
	parts := []string{e.Time.Local().Format(time.DateTime)}
	add := func(when bool, text string) {
		if when {
			parts = append(parts, text)
		}
	}
	add(e.Undoes == "", string(e.Verdict))
	add(e.Undoes != "", "undo of "+e.Undoes)
	add(e.Reason != "", e.Reason)
	if e.ExitCode != nil {
		parts = append(parts, fmt.Sprint("exit ", *e.ExitCode))
	}
	add(e.TimedOut, "timed out")
	add(e.Interrupted, "interrupted")
	add(e.Error != "", "failed")
	add(e.JobID != "", "job "+e.JobID)
	add(e.Background && e.JobID == "", "job")
	add(e.ChangeID != "", "change "+e.ChangeID)
	add(e.Undone, "(undone by "+e.UndoneBy+")")
	add(e.Expired, "(no longer in the journal)")
	return text.Line(strings.Join(parts, "  ")) + "\n"
}

func commandLines(e entry, full bool) string {
	whole := strings.TrimRight(e.Command, "\n")
	shown := whole
	if !full {
		shown = opening(whole)
	}
	text := indent + "$ " + strings.ReplaceAll(text.Block(shown), "\n", "\n"+indent+"> ") + "\n"
	if len(shown) < len(whole) {
		text += fmt.Sprintf("%s… %d more bytes; see %s\n", indent, len(whole)-len(shown), whereToSeeAll(e))
	}
	if e.Cut {
		text += indent + "… the rest was too long to record\n"
	}
	return text
}

// opening returns as much of a command as a listing shows.
func opening(command string) string {
	if len(command) > briefBytes {
		end := briefBytes
		for end > 0 && !utf8.RuneStart(command[end]) {
			end--
		}
		command = command[:end]
	}
	lines := strings.Split(command, "\n")
	return strings.Join(lines[:min(len(lines), briefLines)], "\n")
}

func describe(prefix string, writes []write) (lines []string) {
	for _, w := range writes {
		if w.IsDir {
			w.Path += "/"
		}
		lines = append(lines, prefix+string(w.Op)+"  "+w.Path)
	}
	return lines
}

func prefixed(prefix string, paths []string) (lines []string) {
	for _, path := range paths {
		lines = append(lines, prefix+path)
	}
	return lines
}

func whereToSeeAll(e entry) string {
	if e.ChangeID == "" {
		return "sinkguard log --json"
	}
	return "sinkguard log " + text.Line(e.ChangeID)
}

// textWriter passes each write through a function.
type textWriter struct {
	w       io.Writer
	convert func(string) string
}

func (t textWriter) Write(p []byte) (int, error) {
	if _, err := io.WriteString(t.w, t.convert(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
