package audit

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
)

func openBounded(t *testing.T, dir string, maxSize int64) *zap.Logger {
	t.Helper()
	logger, closeLog, err := Open(dir, maxSize)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = closeLog() })
	return logger
}

func commands(t *testing.T, dir string) (list, warnings []string) {
	t.Helper()
	for r, err := range Read(dir, func(message string) { warnings = append(warnings, message) }) {
		if err != nil {
			t.Fatal(err)
		}
		if r.Shell != nil {
			list = append(list, r.Shell.Command)
		}
	}
	return list, warnings
}

func TestTheLogIsBoundedAndKeepsTheNewest(t *testing.T) {
	const limit, calls = 20_000, 1000
	dir := t.TempDir()
	other := filepath.Join(dir, "audit-1.jsonl")
	if err := os.WriteFile(other, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	loggers := []*zap.Logger{openBounded(t, dir, limit), openBounded(t, dir, limit)}
	for i := range calls {
		ShellCall(loggers[i/70%2], Call{}, Shell{Command: strconv.Itoa(i)})
	}
	size := 0
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, path := range paths {
		size += len(read(t, path))
	}
	if size > limit || size < limit/2 || !slices.Contains(paths, other) {
		t.Errorf("%d bytes in %q", size, paths)
	}
	got, _ := commands(t, dir)
	for i, command := range got {
		if command != strconv.Itoa(calls-len(got)+i) {
			t.Fatalf("read %q", got)
		}
	}
	if len(got) < 50 {
		t.Errorf("only %d records are left", len(got))
	}
}

func TestRotationBySeveralWritersLosesNothing(t *testing.T) {
	const writers, each = 4, 250
	dir := t.TempDir()
	var wg sync.WaitGroup
	for w := range writers {
		logger := openBounded(t, dir, 240_000)
		wg.Go(func() {
			for i := range each {
				ShellCall(logger, Call{}, Shell{Command: fmt.Sprint(w, i)})
			}
		})
	}
	wg.Wait()
	got, warnings := commands(t, dir)
	slices.Sort(got)
	parts, _ := rotatedParts(dir)
	if len(got) != writers*each || len(slices.Compact(got)) != writers*each || warnings != nil || len(parts) == 0 {
		t.Errorf("%d records, %d rotated files, warnings %q", len(got), len(parts), warnings)
	}
}

func TestARemovedLogIsStartedAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	if got, _ := commands(t, dir); got != nil {
		t.Errorf("read %q from no log", got)
	}
	logger := open(t, dir)
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	ShellCall(logger, Call{}, Shell{Command: "ls"})
	if got, _ := commands(t, dir); !slices.Equal(got, []string{"ls"}) {
		t.Errorf("read %q", got)
	}
}

func TestAHugeCallIsCutAndMarked(t *testing.T) {
	dir := t.TempDir()
	logger := open(t, dir)
	huge := strings.Repeat("\x00", maxCommand+1)
	ShellCall(logger, Call{}, Shell{Command: huge[1:]})
	ShellCall(logger, Call{}, Shell{Command: huge, Cwd: huge, Path: huge})
	var got []string
	for r, err := range Read(dir, func(message string) { t.Error(message) }) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, fmt.Sprint(len(r.Shell.Command), len(r.Shell.Cwd), r.Shell.Cut))
	}
	if want := []string{"1048576 0 false", "1048576 32768 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Every later version must read testdata/v1-rotated as it is.
func TestTheStoredSampleIsRead(t *testing.T) {
	got, warnings := commands(t, filepath.Join("testdata", "v1-rotated"))
	if want := []string{"ls", "echo hi > a.txt", "sudo id", "cat a.txt"}; !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
	if len(warnings) != 1 || !strings.HasSuffix(warnings[0],
		"audit-000010.jsonl: skipped line 2 (not a whole record), and 1 more") {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestALaterFormatIsSkippedAndNamed(t *testing.T) {
	dir := t.TempDir()
	newer := []byte(`{"version":2,"shell":{"command":"ls"}}`)
	if err := os.WriteFile(filepath.Join(dir, FileName), newer, 0o600); err != nil {
		t.Fatal(err)
	}
	if got, warnings := commands(t, dir); got != nil || len(warnings) != 1 ||
		!strings.Contains(warnings[0], "version 2") {
		t.Errorf("read %q with warnings %q", got, warnings)
	}
}

func TestACursorTakesALineOnceItIsWhole(t *testing.T) {
	dir := t.TempDir()
	var cursor Cursor
	for _, step := range []struct{ log, want string }{
		{"a\nb", "a\n|b"}, {"a\nbc\n", "bc\n"}, {"a\nbc\n", ""},
	} {
		var got []string
		err := os.WriteFile(filepath.Join(dir, FileName), []byte(step.log), 0o600)
		err = errors.Join(err, cursor.Scan(dir, func(_ string, lines iter.Seq2[int, []byte]) bool {
			for _, line := range lines {
				got = append(got, string(line))
			}
			return true
		}))
		if err != nil || strings.Join(got, "|") != step.want {
			t.Errorf("of %q, got %q, %v", step.log, got, err)
		}
	}
}
