//go:build unix

package shellexec_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := os.Mkdir(dir+"/project", 0o755); err != nil {
		log.Panic(err)
	}

	executor, err := shellexec.New(shellexec.Config{
		Root:     dir + "/project",
		StateDir: dir + "/state",
		Deny:     []policy.Rule{{Pattern: "rm"}},
	})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = executor.Close() }()

	session := executor.NewSession()
	for _, script := range []string{"export FRUIT=pear", "echo $FRUIT | tr a-z A-Z", "echo first; rm x"} {
		result, err := session.Run(context.Background(), shellexec.Request{Script: script})
		if refusal, ok := errors.AsType[*shellexec.Refusal](err); ok {
			fmt.Println(refusal.Reason)
		} else if err != nil {
			log.Panic(err)
		} else {
			fmt.Print(result.Stdout)
		}
	}
	// Output:
	// PEAR
	// DISALLOWED_CMD
}
