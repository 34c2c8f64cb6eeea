package shellexec

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/internal/workspace"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// maxFileContent is the most that WriteFile takes, confirmed or not.
const maxFileContent = 60 << 20

// WriteFile writes a file, all of it or none, under the same rules as a
// redirection. It makes missing directories and keeps the file's mode. What the
// system refuses is a Result with status 1.
func (s *Session) WriteFile(ctx context.Context, file File) (*Result, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	dir, lost := s.currentDir()
	path := workspace.Abs(dir, file.Path)
	decision := s.config.policy.Open(path, true)
	switch size := int64(len(file.Content)); {
	case file.Path == "" || strings.HasSuffix(file.Path, "/") || strings.ContainsRune(file.Path, 0):
		return nil, &Refusal{Reason: policy.DisallowedArg, Detail: "the path does not name a file", Suggestion: "Give a path that ends in a file name."}
	case lost != "" && path != workspace.Abs("", file.Path):
		return nil, refuseLostDir(lost)
	case decision.Verdict == policy.Deny:
	case size > maxFileContent:
		return nil, &Refusal{Reason: policy.Limit, Detail: "the content is over 60 MiB", Suggestion: "Append it in parts, or have a program make it."}
	case size > s.config.Oversize && !file.ConfirmOversize:
		decision = worker.Oversize(s.config.Oversize)
	}
	if decision.Verdict == policy.Deny {
		return nil, refuse(decision)
	}

	c := s.newCall("write_file "+file.Path, dir)
	c.work.File, c.confirmed = &worker.File{Path: path, Content: file.Content, Append: file.Append}, file.ConfirmOversize
	if err := c.approve(ctx, decision, file.Approver); err != nil {
		return nil, err
	}
	if _, err := c.perform(ctx); err != nil {
		return nil, err
	}
	if c.result.ExitCode == 0 {
		c.result.Stdout = fmt.Sprintf("wrote %d bytes to %s\n", len(file.Content), text.Line(path))
	}
	return c.result, nil
}

// beforeFileWrite hears from the worker which file it is about to write. A link in
// the session's /tmp may have led it elsewhere than the path that was judged.
func (c *call) beforeFileWrite(w worker.Write) *policy.Decision {
	path := filepath.Join(c.config.Root, w.Path)
	if refusal := c.approved.refusal(c.config.policy.Open(path, true)); refusal != nil {
		return refusal
	}
	if err := c.mirror.Content(path, c.work.File.Content, !w.Append); err != nil {
		return new(mirrorRefusal(path, err).decision())
	}
	return nil
}
