package shellexec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sinkguard/sinkguard/internal/capture"
	"github.com/sinkguard/sinkguard/internal/shield"
	"github.com/sinkguard/sinkguard/internal/termtext"
	"github.com/sinkguard/sinkguard/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// timeoutStatus is the exit status that timeout(1) gives.
const timeoutStatus = 124

var errTimedOut = errors.New("timed out")

// Run judges a script and runs it. When it returns, no process of the call is
// left. A script that is refused gives a [*Refusal]; a time-out gives a Result.
func (s *Session) Run(ctx context.Context, request Request) (*Result, error) {
	ctx, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()

	var dir, lost string
	if request.Dir == "" {
		dir, lost = s.currentDir()
	} else if dir, err = s.namedDir(request.Dir); err != nil {
		return nil, err
	}
	decision := s.site.judge(request.Script, dir)
	switch {
	case lost != "" && (decision.Verdict != policy.Allow || !decision.ReadOnly):
		// It was written for another folder, and could do harm in this one.
		return nil, &Refusal{Reason: policy.OutsideWorkspace, Detail: lost, Suggestion: "Send the command again if it should run there."}
	case decision.Verdict != policy.Allow:
		return nil, refuse(decision)
	}

	timeout := min(cmp.Or(max(request.Timeout, 0), s.site.Timeout), MaxTimeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, errTimedOut)
	defer cancel()
	result := &Result{Dir: dir, Sandbox: string(s.site.Tier)}
	if lost != "" {
		result.Notes = []string{lost}
	}
	grant := worker.Grant{ReadOnly: decision.ReadOnly, Network: s.site.Network}
	outcome, err := s.execute(ctx, grant, request.Script, result)
	if errors.Is(err, errTimedOut) {
		result.TimedOut, result.ExitCode = true, timeoutStatus
		result.note("Timed out after %v; the command and all that it started were killed. A call can be given up to %v.", timeout, MaxTimeout)
		return result, nil
	}
	if err := conclude(outcome, err, result); err != nil {
		return nil, err
	}
	s.explainDenials(request.Script, grant, result)
	s.keepVariables(outcome.Env, result)
	result.Dir = cmp.Or(outcome.Dir, dir)
	if request.Dir == "" {
		s.keepDir(dir, result)
	}
	return result, nil
}

// execute runs a judged script in result.Dir, and fills in its output and steps.
func (s *Session) execute(ctx context.Context, grant worker.Grant, script string, result *Result) (worker.Outcome, error) {
	select {
	case s.executor.turns <- struct{}{}:
		defer func() { <-s.executor.turns }()
	case <-ctx.Done():
		return worker.Outcome{}, context.Cause(ctx)
	}
	key, shields, err := s.executor.survey(grant)
	if err != nil {
		return worker.Outcome{}, err
	}
	if shields.Incomplete {
		s.warnOnce.Do(func() {
			result.note("The workspace has over %d folders. Secrets and client configs beyond those are not shielded.", shield.MaxFolders)
		})
	}
	stdout, err := capture.NewPipe(s.site.MaxOutput)
	if err != nil {
		return worker.Outcome{}, err
	}
	stderr, err := capture.NewPipe(s.site.MaxOutput)
	if err != nil {
		stdout.Finish()
		return worker.Outcome{}, err
	}

	s.mu.Lock()
	call := &worker.Call{Script: script, Dir: result.Dir, Env: s.env}
	s.mu.Unlock()
	setup := func() (worker.Setup, error) { return s.site.setup(grant, shields, s.temp) }
	limits := worker.Limits{Memory: s.site.MaxMemory, Processes: maxProcesses}
	outcome, err := s.pool.Run(ctx, key, setup, call, limits, stdout.End, stderr.End)
	if s.executor.shields != nil && !grant.ReadOnly {
		s.executor.shields.AfterCommand()
	}

	stdout.Finish()
	stderr.Finish()
	var stdoutCut, stderrCut bool
	result.Stdout, stdoutCut = stdout.Text()
	result.Stderr, stderrCut = stderr.Text()
	result.Truncated = stdoutCut || stderrCut
	for _, step := range outcome.Steps {
		cut := stdoutCut && step.Direct && step.OutputSize > int64(s.site.MaxOutput/2)
		result.Steps = append(result.Steps, Step{step.Command, step.OutputSize, cut, step.Duration})
	}
	return outcome, err
}

// survey finds what a worker must be confined around at this moment.
func (e *Executor) survey(grant worker.Grant) (worker.Key, shield.Set, error) {
	root, err := os.Stat(e.site.Root)
	if err != nil {
		return worker.Key{}, shield.Set{}, fmt.Errorf("the workspace is gone: %w", err)
	}
	var shields shield.Set
	if e.shields != nil {
		shields = e.shields.Current()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// A grant is to the folder, not its name, and people do delete and clone again.
	if !os.SameFile(root, e.root) {
		e.root, e.roots = root, e.roots+1
	}
	return worker.Key{Grant: grant, Layout: fmt.Sprint(e.roots, " ", shields.Key)}, shields, nil
}

// conclude fills in how a script ended, and returns an error if that is no result.
func conclude(outcome worker.Outcome, err error, result *Result) error {
	if overrun, ok := errors.AsType[*worker.OverrunError](err); ok {
		suggestion := "Work on less at a time."
		if overrun.What == worker.Memory {
			suggestion += " The user can raise shell.max_memory."
		}
		return &Refusal{Reason: policy.Limit, Detail: "the command was killed: it held " + overrun.Error(), Suggestion: suggestion, Partial: result}
	}
	if died, ok := errors.AsType[*worker.DiedError](err); ok {
		if died.Signal == 0 {
			return &Refusal{
				Reason: policy.Unsupported, Detail: termtext.Line(died.Error()),
				Suggestion: "Simplify the script, or run it through bash -c '...'.", Partial: result,
			}
		}
		result.ExitCode = 128 + died.Signal
		result.note("The shell itself got signal %d, so the script ended there.", died.Signal)
		return nil
	}
	switch {
	case err != nil:
		return err
	case outcome.Refusal != nil:
		refusal := refuse(*outcome.Refusal)
		refusal.Partial = result
		return refusal
	case outcome.Failure != "":
		return errors.New(outcome.Failure)
	}
	result.ExitCode = outcome.ExitCode
	if len(outcome.Strays) > 0 {
		result.note("Still running when the command ended, and so stopped: %s.", termtext.Line(strings.Join(outcome.Strays, ", ")))
	}
	return nil
}
