package history

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/internal/journal"
	"github.com/sinkguard/sinkguard/internal/text"
)

// Undo reverts the change with the given ID, or the one that wrote last of those not
// yet undone, and prints what it did. An error says what the user can do next.
func (h *History) Undo(w io.Writer, id string, force bool) error {
	undo, err := h.journal.Undo(id, force)
	if err != nil && !errors.Is(err, journal.ErrUnrestorable) {
		return h.explain(err, "sinkguard undo", id, undo)
	}
	for _, command := range undo.Running {
		h.warn("passed over a call that has written since and is still running: " + text.Line(opening(command)))
	}
	command := commandLines(entry{Command: undo.UndoneCommand, Change: journal.Change{ID: undo.Undoes}}, false)
	rest := command + details(entry{Change: *undo}, h.root, false) +
		`The next "sinkguard undo" takes the change before it`
	switch {
	case err != nil:
		return fmt.Errorf("change %s was not undone, since %w\n%s", undo.Undoes, err, rest)
	case restoredNothing(*undo):
		_, err = fmt.Fprintf(w, "Change %s wrote only dependencies or caches, which are not kept\n%s\n",
			undo.Undoes, rest)
		return err
	}
	if slices.ContainsFunc(undo.Git, func(w journal.Write) bool { return strings.Contains(w.Path, "/refs/remotes/") }) {
		h.warn(`what was pushed stays on the remote. Run "git fetch" to see it again`)
	}
	return h.report(w, text.Line(fmt.Sprintf("Undid change %s in %s", undo.Undoes, h.root))+"\n"+command, *undo)
}

func restoredNothing(undo journal.Change) bool {
	return len(undo.Writes)+len(undo.Git)+len(undo.Partial) == 0 && len(undo.Unrestorable) > 0
}

// Reapply brings back the edits to protected files that were reverted after
// the change with the given ID. It prints and fails as Undo does.
func (h *History) Reapply(w io.Writer, id string, force bool) error {
	change, err := h.journal.Reapply(id, force)
	if err != nil {
		return h.explain(err, "sinkguard undo --put-back", id, change)
	} else if change == nil {
		_, err := fmt.Fprintln(w, "The files hold those edits already.")
		return err
	}
	title := fmt.Sprintf("Brought back the edits that were put back after change %s in %s", id, h.root)
	return h.report(w, text.Line(title)+"\n", *change)
}

// explain turns the failure of command into advice. partial is what it changed, if anything.
func (h *History) explain(err error, command, id string, partial *journal.Change) error {
	if conflict, ok := errors.AsType[*journal.ConflictError](err); ok {
		advice := `Undo the later changes first, or overwrite them with "%s --force %s", which can itself be undone`
		if conflict.GitMoved {
			advice += ". It leaves the repository alone where that would lose later commits"
		}
		return fmt.Errorf("nothing was undone, because %w\n"+advice, err, command, conflict.ID)
	}
	if errors.Is(err, journal.ErrBusy) {
		return fmt.Errorf("nothing was undone, because %s\nStop that program, then undo again", text.Line(err.Error()))
	}
	if uncertain, ok := errors.AsType[*journal.UncertainError](err); ok {
		advice := fmt.Sprintf(`Check it with "sinkguard log --diff %s", `+
			`and revert it with "sinkguard undo --force %[1]s"`, uncertain.ID)
		if id == "" && uncertain.Previous != "" {
			advice += fmt.Sprintf(`. To leave it and take the change before: "sinkguard undo %s"`, uncertain.Previous)
		}
		return fmt.Errorf("nothing was undone, because %w\n%s", err, advice)
	}
	switch {
	case errors.Is(err, journal.ErrNotFound):
		return h.unknown(id)
	case errors.Is(err, journal.ErrNothingToUndo) && id == "":
		return fmt.Errorf("%w in %s", err, h.root)
	case partial != nil:
		return fmt.Errorf("the undo stopped part of the way: %s\n"+
			`Run "%s %s" to finish it, or "sinkguard undo %s" to take it back`, text.Line(err.Error()), command,
			cmp.Or(partial.Undoes, id), partial.ID)
	}
	return errors.New(text.Line(err.Error())) // it may name a file
}

func (h *History) report(w io.Writer, opening string, c journal.Change) error {
	_, err := fmt.Fprintf(w, "%sby making change %s\n%sTo take this back: sinkguard undo %[2]s\n", opening, c.ID,
		details(entry{Change: c}, h.root, false))
	return err
}
