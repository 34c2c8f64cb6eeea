package audit

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// FileName is the log's name inside the state directory.
const FileName = "audit.jsonl"

// defaultMaxSize bounds a log for which [Open] is given no size.
const defaultMaxSize = 64 << 20

// Open returns a logger that appends to the audit log in stateDir, and a
// function that closes it. The directory and the file are created private. Past
// maxSize bytes the oldest records are dropped; 0 means 64 MiB.
//
// Each record is one append, so several processes may share the log; only
// rotation takes a lock. Failure to write does not fail a call: it is reported
// on stderr, once until writing works again.
func Open(stateDir string, maxSize int64) (logger *zap.Logger, closeLog func() error, err error) {
	log := &rotatingFile{dir: stateDir, maxSize: cmp.Or(maxSize, defaultMaxSize), stderr: os.Stderr}
	if err := log.reopen(); err != nil {
		return nil, nil, fmt.Errorf("open audit log: %w; set state_dir to a directory that you can write to", err)
	}
	defer log.closeOnWindows()
	logger = newLogger(&appender{w: log, stderr: os.Stderr, torn: endsMidLine(log.file)})
	notes := OpenNotes(stateDir)
	ctx, stopSweeping := context.WithCancel(context.Background())
	go notes.keepSweeping(ctx)
	return zap.New(noteCore{logger.Core(), notes}), func() error {
		stopSweeping()
		return log.Close()
	}, nil
}

func openFile(stateDir string) (*os.File, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(stateDir, FileName)
	if info, err := os.Stat(path); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
		return nil, fmt.Errorf("%s is a named pipe, which would stall calls once full; remove it", path)
	}
	return os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
}

// endsMidLine reports whether a crash or a full disk cut the last record short.
func endsMidLine(file *os.File) bool {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	var last [1]byte
	_, err = file.ReadAt(last[:], info.Size()-1)
	return err == nil && last[0] != '\n'
}

func newLogger(w io.Writer) *zap.Logger {
	encoder := zapcore.NewJSONEncoder(zapcore.EncoderConfig{
		TimeKey: "time",
		EncodeTime: func(t time.Time, enc zapcore.PrimitiveArrayEncoder) {
			zapcore.RFC3339NanoTimeEncoder(t.UTC(), enc)
		},
	})
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(w), zap.InfoLevel))
}

// appender writes the records that zap hands over, one to a Write.
type appender struct {
	w      io.Writer
	stderr io.Writer

	mu      sync.Mutex
	torn    bool // the file ends in part of a record
	failing bool // the last write failed, and stderr has been told
}

// Write never fails, since zap would print the error for every record.
func (a *appender) Write(record []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	line := record
	if a.torn {
		line = append([]byte{'\n'}, record...)
	}
	n, err := a.w.Write(line)
	if n > 0 {
		a.torn = line[n-1] != '\n'
	}
	if err != nil && !a.failing {
		_, _ = fmt.Fprintf(a.stderr, "sinkguard: error: calls are still screened, but not recorded: %v\n", err)
	}
	a.failing = err != nil
	return len(record), nil
}
