package sink_test

import (
	"fmt"
	"log"

	"github.com/sinkguard/sinkguard/sink"
)

func Example() {
	guard, err := sink.New(sink.Config{ShellArgs: []string{"repo"}})
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(guard.Check("check_issue", []byte(`{"repo": "owner/name"}`)).Verdict)

	d := guard.Check("check_issue", []byte(`{"repo": "owner/name; id"}`))
	fmt.Println(d.Verdict)
	fmt.Println(d.Detail)
	// Output:
	// allow
	// deny_shell_metachar
	// argument "repo" contains shell syntax (";")
}

func ExampleDefaultPreset() {
	config := sink.DefaultPreset().Config
	config.FreeTextArgs = []string{"body"}
	guard, err := sink.New(config)
	if err != nil {
		log.Fatal(err)
	}

	d := guard.Check("comment", []byte(`{"body": "Looks good; merging.", "title": "Q&A"}`))
	fmt.Println(d.Allowed, d.Detail)
	// Output: true argument "title" contains shell syntax ("&") and is not listed in free_text_args
}
