package shellexec

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/proc/intercept"
	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/edit"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// maxFileContent is the most that WriteFile takes, confirmed or not.
const maxFileContent = 60 << 20

// WriteFile writes a file, all of it or none, under the same rules as a
// redirection. It makes missing directories and keeps the file's mode. What the
// system refuses is a Result with status 1.
func (s *Session) WriteFile(ctx context.Context, file File) (*Result, error) {
	work := &worker.File{Path: file.Path, Content: file.Content, Append: file.Append}
	result, err := s.changeFile(ctx, "write_file", work, file.ConfirmOversize, file.Approver)
	if err == nil && result.ExitCode == 0 {
		result.Stdout = fmt.Sprintf("wrote %d bytes to %s\n", len(file.Content), text.Line(work.Path))
	}
	return result, err
}

// EditFile replaces exact text in a file under the rules of WriteFile, keeps its line ends,
// and gives a short diff. If the text is not there, or is there more than once, the Result
// has status 1 and shows the nearest lines.
func (s *Session) EditFile(ctx context.Context, e Edit) (*Result, error) {
	if e.Old == "" {
		return nil, &Refusal{
			Reason: policy.DisallowedArg, Detail: "the text to replace is empty",
			Suggestion: "To create a file or add to its end, use write_file.",
		}
	}
	work := &worker.File{Path: e.Path, Edit: edit.Replacement{Old: e.Old, New: e.New, All: e.All}}
	return s.changeFile(ctx, "edit_file", work, e.ConfirmOversize, e.Approver)
}

// changeFile judges a write or an edit, and has a worker make it. It makes file.Path absolute.
func (s *Session) changeFile(
	ctx context.Context, tool string, file *worker.File, confirmed bool, approver approval.Approver,
) (*Result, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	dir, lost := s.currentDir()
	given := file.Path
	if name, rest, _ := strings.Cut(given, "/"); name == "$TMPDIR" || name == "${TMPDIR}" { // as notes advise
		given = s.config().Tier.TempDir(s.temp) + "/" + rest
	}
	file.Path = workspace.Abs(dir, given)
	c := s.newCall(tool+" "+given, dir)
	c.work.File, c.confirmed = file, confirmed
	if err := c.addStanding(); err != nil {
		return nil, err
	}
	decision := c.judgeFile(file.Path)
	secrets, unmasked := &s.executor.secrets, file.Edit
	if e := &unmasked; secrets.MaskIn([]byte(e.Old)) != "" && decision.Verdict != policy.Deny {
		e.Old, e.New = secrets.Unmask(e.Old, e.New, string(workspace.ReadRegular(file.Path, edit.MaxSize)))
	}
	mask := cmp.Or(secrets.MaskIn(file.Content), secrets.MaskIn([]byte(unmasked.New)))
	switch size := int64(len(file.Content) + len(file.Edit.New)); {
	case given == "" || strings.HasSuffix(given, "/") || strings.ContainsRune(given, 0):
		return nil, &Refusal{
			Reason: policy.DisallowedArg, Detail: "the path does not name a file",
			Suggestion: "Give a path that ends in a file name.",
		}
	case lost != "" && file.Path != workspace.Abs("", given):
		return nil, refuseLostDir(lost)
	case decision.Verdict == policy.Deny:
	case mask != "":
		return nil, refuseMask(mask)
	case size > maxFileContent:
		return nil, &Refusal{
			Reason: policy.Limit, Detail: "the content is over 60 MiB",
			Suggestion: "Append it in parts, or have a program make it.",
		}
	case size > c.config.Oversize && !confirmed:
		decision = worker.Oversize(c.config.Oversize)
	}
	if decision.Verdict == policy.Deny {
		return nil, refuse(decision)
	}
	if err := c.approve(ctx, decision, approver); err != nil {
		return nil, err
	}
	if file.Edit = unmasked; file.Edit.Old != "" { // only now, since the question shows the edit
		// Models send several edits of one file at once.
		s.executor.editing.Lock()
		defer s.executor.editing.Unlock()
	}
	if _, err := c.perform(ctx); err != nil {
		return nil, err
	}
	return c.result, nil
}

func refuseMask(mask string) *Refusal {
	return &Refusal{
		Reason: policy.DisallowedArg,
		Detail: "the text holds " + mask + ", which results show in place of a secret value",
		Suggestion: "Writing it would lose the value. To change that line, use edit_file with the name and the mask " +
			"in old_text. A mask in new_text must keep that name. Where two values show alike, edit one at a time.",
	}
}

// beforeFileWrite hears from the worker which file it is about to write. A link in
// the session's /tmp may have led it elsewhere than the path that was judged.
func (c *call) beforeFileWrite(w worker.Write) *policy.Decision {
	path := filepath.Join(c.config.Root, w.Path)
	if refusal := c.approved.refusal(c.config.policy.Open(path, true)); refusal != nil {
		return refusal
	}
	_, missing := os.Lstat(path)
	c.usesOwnEnv(path, true, missing != nil)
	content := c.work.File.Content
	if c.work.File.Edit.Old != "" {
		content = w.Edited
	}
	if err := c.mirror.Content(path, content, !w.Append); err != nil {
		return new(mirrorRefusal(path, err).decision())
	}
	c.noteWrite(&intercept.File{Op: intercept.Write, Path: path})
	return c.refusal
}
