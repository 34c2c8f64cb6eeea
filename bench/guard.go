//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/sink"
)

var guardCases = []benchCase{
	{"guard/small", func() { compareGuard("3 short arguments", "Fix the flaky upload test") }},
	{"guard/large", func() { compareGuard("3 arguments, 64 KiB", prose(64<<10)) }},
	{"guard/escapes", func() {
		compareGuard("3 arguments, 64 KiB with an escape in every 16 bytes",
			strings.Repeat(`the \"quick\" brown fox\tjumps over the lazy dog`, 64<<10/48))
	}},
}

func compareGuard(work, text string) {
	guard := must(sink.New(sink.Config{ScreenAllStrArgs: true}))
	arguments := []byte(`{"repo":"owner/name","number":7,"text":"` + text + `"}`)
	screen := func() bool { return guard.Check("comment", arguments).Verdict == sink.Allow }
	unmarshal := func() bool { return json.Unmarshal(arguments, new(map[string]any)) == nil }
	batch := 1 + 16<<10/len(arguments) // enough to dwarf reading the clock
	ours, theirs := interleave(repeated(batch, screen), repeated(batch, unmarshal))
	r := ratioRow("Guard, "+work, ours, "`json.Unmarshal`", theirs, 0.35)
	allocations := testing.AllocsPerRun(100, func() { screen() })
	r.result += fmt.Sprintf(", %g allocations", allocations)
	r.target, r.holds = r.target+", none", r.holds && allocations == 0
	fmt.Println(r)
}

// repeated times one call as the mean of a batch.
func repeated(batch int, succeeds func() bool) trial {
	return func() elapsed {
		start := time.Now()
		for range batch {
			if !succeeds() {
				log.Fatal("the arguments were not accepted")
			}
		}
		return since(start) / elapsed(batch)
	}
}
