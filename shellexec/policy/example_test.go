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
