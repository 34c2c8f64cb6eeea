package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal"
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
		e.Writes = []journal.Write{}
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
	line := func(when bool, str string) {
		if when {
			b.WriteString(indent + text.Line(str) + "\n")
		}
	}
	list := func(prefix string, items []string) {
		for i, item := range items {
			line(i < briefPaths || full, prefix+item)
		}
		more := len(items) - briefPaths
		line(more > 0 && !full, fmt.Sprintf("… %d more; see %s", more, whereToSeeAll(e)))
	}

	dir, _ := workspace.Rel(root, e.Cwd)
	dir = cmp.Or(dir, e.Cwd, ".")
	line(dir != ".", "in "+dir)
	if e.Undoes == "" { // else the heading says it all
		b.WriteString(commandLines(e, full))
		line(e.Command == "" && e.Tool != "", strings.TrimSpace(e.Tool+" "+e.Path))
	}
	line(e.Detail != "", "refused: "+e.Detail)
	line(e.Access != "", "access: "+e.Access)
	line(e.Approval != "", strings.TrimSpace("approval: "+e.Approval+"  "+e.ApprovalID))
	line(e.Error != "", "error: "+e.Error)
	list("", describe(e.Writes))
	line(e.folded != "", e.folded)
	list("git: ", describe(e.Git))
	list("put back: ", describe(e.Reverted))
	line(len(e.Reverted) > 0, "if that was your own edit: sinkguard undo --put-back "+e.ID)
	line(e.RestoredGitDir != "", "put back: the removed repository, in "+e.RestoredGitDir)
	if !e.Undone {
		list("PROTECTED, and not put back: ", e.NotReverted)
	}
	list("cannot be restored: ", e.Unrestorable)
	list("undone only in part, since someone else wrote it too: ", e.Partial)
	line(e.Uncertain && !e.Undone,
		"uncertain: some of this may be your own work; to revert it anyway: sinkguard undo --force "+e.ID)
	line(len(e.Overlaps) > 0, "overlaps: ran beside other calls")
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
	add(e.Job && e.JobID == "", "job")
	add(e.ID != "", "change "+e.ID)
	add(e.Undone && !e.passedOver, "(undone by "+e.UndoneBy+")")
	add(e.passedOver, "(could not be undone)")
	add(e.Expired, "(no longer in the journal)")
	return text.Line(strings.Join(parts, "  ")) + "\n"
}

func commandLines(e entry, full bool) string {
	if e.Command == "" {
		return ""
	}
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
		command = strings.ToValidUTF8(command[:briefBytes], "")
	}
	lines := strings.Split(command, "\n")
	return strings.Join(lines[:min(len(lines), briefLines)], "\n")
}

func describe(writes []journal.Write) (lines []string) {
	for _, w := range writes {
		if w.IsDir {
			w.Path += "/"
		}
		lines = append(lines, string(w.Op)+"  "+w.Path)
	}
	return lines
}

func whereToSeeAll(e entry) string {
	if e.ID == "" {
		return "sinkguard log --json"
	}
	return "sinkguard log " + text.Line(e.ID)
}
