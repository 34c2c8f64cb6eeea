package policy_test

import (
	"fmt"
	"log"

	"github.com/sinkguard/sinkguard/shellexec/policy"
)

func Example() {
	p, err := policy.New(policy.Config{
		Root: "/project",
		Deny: []policy.Rule{{Pattern: "git push --force", Message: "Push a new branch instead."}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Script("go test ./... 2>&1 | tail -5", "").Verdict)
	fmt.Println(p.Script("make && git push", "").Detail)
	fmt.Println(p.Script("sh -c 'git -C app push -f'", "").Suggestion)
	// Output:
	// allow
	// `git push` uses the network, which needs approval.
	// Push a new branch instead.
}

// A word that only expansion gives passes at first, and is judged when the command is about to run.
func ExamplePolicy_Command() {
	p, err := policy.New(policy.Config{Root: "/project"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Script(`git "$verb"`, "").Verdict)
	fmt.Println(p.Command(policy.Command{Args: []string{"git", "push"}, Path: "/usr/bin/git"}).Verdict)
	// Output:
	// allow
	// ask
}

// A command line that another machine runs is judged by the rules alone.
func ExampleConfig_remote() {
	p, err := policy.New(policy.Config{
		Mode:  policy.Remote,
		Allow: []policy.Rule{{Pattern: "dumpsys"}, {Pattern: "grep"}, {Pattern: "ls"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Script("dumpsys battery | grep level", "").Verdict)
	fmt.Println(p.Script("ls $(reboot)", "").Detail)
	// Output:
	// allow
	// No rule allows `reboot`.
}
