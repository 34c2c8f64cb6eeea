package shellexec

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkguard/sinkguard/shellexec/internal/script"
	"github.com/sinkguard/sinkguard/shellexec/internal/worker"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// plan divides an approved script into stages. The programs that will be started
// without bash are judged here, as they would be at their exec.
func (c *call) plan(src string, runsCode bool) error {
	if c.background {
		src = script.Foreground(src)
	}
	plan := script.NewPlan(src, c.work.Functions.Set)
	// A job leaves the session as it is, and a terminal can have only one process that leads it.
	if c.background && plan.Save.Env || c.terminal && len(plan.Stages) > 1 {
		plan = script.Plan{Stages: []script.Stage{{Text: src}}}
	}
	c.grant.Unpacks = !runsCode && !c.grant.ReadOnly && c.onlyUnpacks(plan.Sequence)
	c.plain, c.work.Save, c.work.EndsAtOnce = plan.Plain, plan.Save, plan.EndsAtOnce
	if plan.NoFunctions && !c.work.ExportsFunction() {
		c.work.Functions = worker.Changes{}
	}
	for i, planned := range plan.Stages {
		stage := worker.Stage{Stage: planned}
		if len(stage.Args) > 0 {
			stage.Path = worker.LookPath(stage.Args[0], c.searchPath(), c.work.Dir)
		}
		if stage.Path != "" {
			command := policy.Command{
				Args: stage.Args, Path: inDir(c.work.Dir, stage.Path), Dir: c.work.Dir,
				Env: worker.Environ(c.work.Env.Set),
			}
			if refusal := c.approved.refusal(c.config.policy.Command(command)); refusal != nil {
				if refusal.Verdict == policy.Ask {
					c.session.askNextTime(c, refusal)
				}
				return refuse(*refusal)
			}
		}
		if i > 0 && c.limitsInput(stage) {
			stage.InputLimit = c.config.Oversize
		}
		c.work.Stages = append(c.work.Stages, stage)
	}
	return nil
}

// limitsInput reports whether stage is a tee that is held to shell.oversize. It has
// to wait for the end of its input, and a refusal has the model send it all again.
// So outside the pipeline profile, the log of a job or a build is left to stream.
func (c *call) limitsInput(stage worker.Stage) bool {
	words := stage.Args
	if words == nil {
		words = strings.Fields(stage.Text)
	}
	isFile := func(arg string) bool { return !strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "/dev/") }
	if name := filepath.Base(words[0]); c.confirmed || name != "tee" && name != "gtee" ||
		!slices.ContainsFunc(words[1:], isFile) {
		return false
	}
	return c.config.Profile == "pipeline" || !c.background &&
		!slices.ContainsFunc(c.work.Stages, func(earlier worker.Stage) bool {
			return earlier.InputLimit == 0 && !c.config.policy.ScriptIn(earlier.Text, c.shell()).ReadOnly
		})
}
