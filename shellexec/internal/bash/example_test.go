//go:build unix

package bash_test

import (
	"context"
	"fmt"
	"os"

	"github.com/sinkguard/sinkguard/shellexec/internal/bash"
)

func ExampleRun() {
	res, err := bash.Run(context.Background(), bash.Script{
		Source: `printf '%s\n' pear plum | grep pl`,
		Dir:    "/",
		Env:    []string{"PATH=/usr/bin:/bin"},
		Stdout: os.Stdout,
		Stderr: os.Stderr,
	})
	for _, step := range res.Steps {
		fmt.Println(step.OutputSize, "bytes from", step.Command)
	}
	fmt.Println(res.ExitCode, err)
	// Output:
	// plum
	// 10 bytes from printf '%s\n' pear plum
	// 5 bytes from grep pl
	// 0 <nil>
}
