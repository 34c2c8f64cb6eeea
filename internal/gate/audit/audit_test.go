package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/sinkguard/sinkguard/internal/rules/argshape"
	"github.com/sinkguard/sinkguard/sink"
)

var allow = sink.Decision{Allowed: true, Verdict: sink.Allow}

func decode(t *testing.T, log []byte) []Record {
	t.Helper()
	var records []Record
	for line := range bytes.Lines(log) {
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		var r Record
		if err := decoder.Decode(&r); err != nil || decoder.More() {
			t.Fatalf("not one record (%v): %.300s", err, line)
		}
		if r.Time.IsZero() {
			t.Errorf("no time in %s", line)
		}
		r.Time = time.Time{}
		records = append(records, r)
	}
	return records
}

func open(t *testing.T, dir string) *zap.Logger {
	t.Helper()
	logger, closeLog, err := Open(dir, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := closeLog(); err != nil {
			t.Error(err)
		}
	})
	return logger
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRecordsMatchTheStoredFormat(t *testing.T) {
	var log bytes.Buffer
	logger := newLogger(&log, nil)
	exitCode := 0
	finding := sink.Decision{Verdict: sink.DenyShellMetachar, Argument: "repo[1]", Token: ";"}
	call := Call{"github", "check_issue", []byte(`{"repo":["a","b; id"],"version":"1.4.4"}`)}
	Screened(logger, call, finding)
	finding.Allowed = true
	Screened(logger, call, finding)
	Screened(logger, Call{"github", "whoami", nil}, allow)
	ShellCall(logger, Call{"shell", "execute_command", []byte(`{"command":"ls | wc -l"}`)},
		Shell{Command: "ls | wc -l", Cwd: "/project", ExitCode: &exitCode, DurationMS: 4, Sandbox: "none"})
	ShellCall(logger, Call{"shell", "execute_command", nil},
		Shell{Command: "sudo id", Reason: "DISALLOWED_CMD", Detail: "sudo is denied"})
	ShellCall(logger, Call{"shell", "execute_command", nil}, Shell{Command: "git push", Reason: "APPROVAL_REQUIRED"})

	released := regexp.MustCompile(`,"risks":\d+`).ReplaceAll(log.Bytes(), nil) // a later field
	if got, want := decode(t, released), decode(t, read(t, "testdata", "v1.jsonl")); !reflect.DeepEqual(got, want) {
		t.Errorf("records differ from testdata/v1.jsonl:\n%s", &log)
	}
}

func TestRecordsHoldNoValues(t *testing.T) {
	guard, err := sink.New(sink.Config{ScreenAllStrArgs: true, ExtraMetachars: []string{"%", "\t"},
		InstallerArgs: []string{"v"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, arguments := range []string{
		`{"a":"secret"}`,
		`{"a":"secret; id"}`,
		`{"v":"secret"}`,
		`{"a":{"secret; id":1}}`,
		`{"secret; id":1}`,
		`{"secret%":1}`,
		`{"secret\t":1}`,
		`{"secret` + strings.Repeat("x", 100) + `%":1}`,
		`{"a":"; id","secret; id":1}`,
		`{"a":"secret`,
		`"secret"`,
	} {
		var log bytes.Buffer
		Screened(newLogger(&log, nil), Call{"s", "t", []byte(arguments)}, guard.Check("t", []byte(arguments)))
		if len(decode(t, log.Bytes())) != 1 || strings.Contains(log.String(), "secret") {
			t.Errorf("%s was recorded as %s", arguments, &log)
		}
	}
}

func TestRecordsAreBoundedSingleLines(t *testing.T) {
	long := strings.Repeat("\x1b\n", 500)
	arguments := map[string]int{}
	for i := range 1000 {
		arguments[fmt.Sprint(i, strings.Repeat("n", 1000))] = i
	}
	raw, err := json.Marshal(arguments)
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	Screened(newLogger(&log, nil), Call{"s", long, raw}, allow)
	if r := decode(t, log.Bytes()); len(r) != 1 || len(r[0].Arguments) != argshape.MaxShapes || log.Len() > 32<<10 {
		t.Errorf("%d records in %d bytes", len(r), log.Len())
	}

	log.Reset()
	ShellCall(newLogger(&log, nil), Call{}, Shell{Command: long})
	if r := decode(t, log.Bytes()); len(r) != 1 || r[0].Shell.Command != long {
		t.Errorf("the command was not kept whole: %.200s", &log)
	}
}

func TestOpenCreatesAPrivateLog(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "state", "sinkguard")
	open(t, dir)
	for path, want := range map[string]os.FileMode{dir: 0o700, filepath.Join(dir, FileName): 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %o", path, info, err, want)
		}
	}
}

func TestOpenNamesWhatIsInTheWay(t *testing.T) {
	file := filepath.Join(t.TempDir(), "state")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Open(file, 0); err == nil || !strings.Contains(err.Error(), file) {
		t.Errorf("err = %v", err)
	}
}

// Each writer has its own descriptor and mutex, as separate processes do.
func TestWritersShareOneLog(t *testing.T) {
	const writers, each = 4, 100
	dir := t.TempDir()
	var wg sync.WaitGroup
	var loggers []*zap.Logger
	for range writers {
		loggers = append(loggers, open(t, dir))
	}
	for _, logger := range loggers {
		wg.Go(func() {
			for i := range each {
				ShellCall(logger, Call{}, Shell{Command: strings.Repeat("x", i*200)})
			}
		})
	}
	wg.Wait()
	if got := len(decode(t, read(t, dir, FileName))); got != writers*each {
		t.Errorf("%d records, want %d", got, writers*each)
	}
}

func TestRecordAfterACutOneStartsItsOwnLine(t *testing.T) {
	const cut = `{"time":"20`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, FileName), []byte(cut), 0o600); err != nil {
		t.Fatal(err)
	}
	Screened(open(t, dir), Call{}, allow)
	rest, ok := bytes.CutPrefix(read(t, dir, FileName), []byte(cut+"\n"))
	if !ok || len(decode(t, rest)) != 1 {
		t.Errorf("log holds %s", rest)
	}
}

// smallDisk stores writes until it has no room left.
type smallDisk struct {
	data []byte
	room int
}

func (d *smallDisk) Write(p []byte) (int, error) {
	n := min(len(p), d.room)
	d.data, d.room = append(d.data, p[:n]...), d.room-n
	if n < len(p) {
		return n, errors.New("no space left")
	}
	return n, nil
}

func (*smallDisk) Close() error { return nil }

func TestFullDiskIsReportedOnceAndSurvived(t *testing.T) {
	disk := &smallDisk{room: 10}
	var stderr bytes.Buffer
	log := &logFile{path: filepath.Join(t.TempDir(), FileName), maxSize: defaultMaxSize, stderr: &stderr}
	if err := errors.Join(log.reopen(), log.drop()); err != nil {
		t.Fatal(err)
	}
	log.file = disk
	logger := newLogger(log, nil)
	for range 3 {
		Screened(logger, Call{}, allow)
	}
	if strings.Count(stderr.String(), "no space left") != 1 {
		t.Errorf("stderr = %q", &stderr)
	}
	disk.room = 1 << 20
	Screened(logger, Call{}, allow)
	if _, rest, _ := bytes.Cut(disk.data, []byte("\n")); len(decode(t, rest)) != 1 {
		t.Errorf("log holds %s", disk.data)
	}
}

func BenchmarkScreened(b *testing.B) {
	logger := newLogger(io.Discard, nil)
	call := Call{"github", "check_issue", []byte(`{"repo":"owner/name","number":7,"body":"Looks good; merging."}`)}
	for b.Loop() {
		Screened(logger, call, allow)
	}
}
