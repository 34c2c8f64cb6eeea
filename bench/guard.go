//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/sink"
)

var guardCases = []benchCase{
	{"guard/small", guardCase("3 short arguments", "Fix the flaky upload test", 0.35)},
	{"guard/large", guardCase("3 arguments, 64 KiB", prose(64<<10), 0.35)},
	{"guard/escapes", guardCase("3 arguments, 64 KiB with an escape in every 16 bytes",
		strings.Repeat(`the \"quick\" brown fox\tjumps over the lazy dog`, 64<<10/48), 0.35)},
}

func guardCase(work, text string, limit float64) func(*rig) ([]row, error) {
	return func(*rig) ([]row, error) {
		guard, err := sink.New(sink.Config{ScreenAllStrArgs: true})
		if err != nil {
			return nil, err
		}
		arguments := []byte(`{"repo":"owner/name","number":7,"text":"` + text + `"}`)
		check := func() bool { return guard.Check("comment", arguments).Verdict == sink.Allow }
		unmarshal := func() bool {
			var m map[string]any
			return json.Unmarshal(arguments, &m) == nil
		}
		batch := 1 + 16<<10/len(arguments) // enough to dwarf reading the clock
		rows, err := compare("Guard, "+work, repeated(batch, check), "`json.Unmarshal`", repeated(batch, unmarshal), limit)
		if err != nil {
			return nil, err
		}
		allocations := testing.AllocsPerRun(100, func() { check() })
		rows[0].result += fmt.Sprintf(", %g allocations", allocations)
		rows[0].target += ", none"
		rows[0].holds = rows[0].holds && allocations == 0
		return rows, nil
	}
}

// repeated times one call as the mean of a batch.
func repeated(batch int, succeeds func() bool) trial {
	return func() (elapsed, error) {
		start := time.Now()
		for range batch {
			if !succeeds() {
				return 0, errors.New("the arguments were not accepted")
			}
		}
		return since(start) / elapsed(batch), nil
	}
}
