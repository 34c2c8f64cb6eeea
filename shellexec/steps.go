package shellexec

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
)

// A model reads every step, so a loop must not fill the list.
const (
	maxSteps        = 12
	maxStepsEach    = 3 // for one program
	maxStageLength  = 200
	maxScriptLength = 60
)

// steps lists the stages of a plain pipeline, or else the programs that bash started.
func (c *call) steps(measured []worker.Step) (steps []Step) {
	if !c.plain || len(measured) == 0 {
		return c.programs.steps
	}
	for i, m := range measured {
		step := Step{
			Command: shorten(c.work.Stages[i].Text, maxStageLength), Measured: true, OutputSize: m.OutputSize,
			Duration: m.Duration,
		}
		if i == len(measured)-1 {
			step.OutputSize = c.stdout.Total()
		}
		steps = append(steps, step)
	}
	return steps
}

// programList holds the first few distinct commands that a script started.
type programList struct {
	steps []Step
	names []string // of each step's program
}

func (l *programList) add(args []string, mask func(string) string) {
	same := 0
	for _, name := range l.names {
		if name == args[0] {
			same++
		}
	}
	if len(l.steps) == maxSteps || same == maxStepsEach {
		return
	}
	var words []string
	for _, arg := range args[:min(len(args), maxScriptLength/2)] {
		word, _ := syntax.Quote(shorten(mask(arg), maxScriptLength), syntax.LangBash) // it fails only on a NUL
		words = append(words, word)
	}
	if step := (Step{Command: shorten(strings.Join(words, " "), maxScriptLength)}); !slices.Contains(l.steps, step) {
		l.steps, l.names = append(l.steps, step), append(l.names, args[0])
	}
}
