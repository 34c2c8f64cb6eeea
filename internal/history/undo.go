package history

import (
	"errors"
	"fmt"
	"io"

	"github.com/sinkguard/sinkguard/internal/termtext"
	"github.com/sinkguard/sinkguard/shellexec/journal"
)

// Undo reverts the change with the given ID, or the newest one not yet undone,
// and prints what it did. An error says what the user can do next.
func (h *History) Undo(w io.Writer, id string, force bool) error {
	undo, err := h.journal.Undo(id, force)
	if conflict, ok := errors.AsType[*journal.ConflictError](err); ok {
		return fmt.Errorf("nothing was undone, because files have %w\n"+
			`Undo the later changes first, or overwrite them with "sinkguard undo --force %s", which can itself be undone`, err, conflict.ID)
	}
	switch {
	case errors.Is(err, journal.ErrNotFound):
		return h.unknown(id)
	case errors.Is(err, journal.ErrNothingToUndo) && id == "":
		return fmt.Errorf("%w in %s", err, h.root)
	case err != nil && undo != nil:
		return fmt.Errorf("the undo stopped part of the way: %s\n"+
			`Run "sinkguard undo %s" to finish it, or "sinkguard undo %s" to take it back`, termtext.Line(err.Error()), undo.Undoes, undo.ID)
	case err != nil:
		return errors.New(termtext.Line(err.Error())) // it may name a file
	case undo == nil:
		_, err := fmt.Fprintln(w, "The files are already as they were before that change.")
		return err
	}
	_, err = io.WriteString(w, h.report(*undo))
	return err
}

func (h *History) report(undo journal.Change) string {
	text := termtext.Line(fmt.Sprintf("Undid change %s in %s", undo.Undoes, h.root)) + "\n"
	if undone, err := h.journal.Change(undo.Undoes); err == nil && undone.Command != "" {
		text += commandLines(changeEntry(*undone), false)
	}
	text += "by making change " + undo.ID + "\n" + details(changeEntry(undo), h.root, false)
	return text + "To take this back: sinkguard undo " + undo.ID + "\n"
}
