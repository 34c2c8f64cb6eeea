package main

import (
	"io"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/internal/text"
)

// newLogger returns the logger for diagnostics. Each entry is one line that is
// safe for a terminal, and names sinkguard, since an upstream server's log is
// mixed into the same stream.
func newLogger(w io.Writer) *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		LevelKey:   "level",
		MessageKey: "message",
		EncodeLevel: func(l zapcore.Level, enc zapcore.PrimitiveArrayEncoder) {
			enc.AppendString("sinkguard: " + l.String() + ":")
		},
		EncodeDuration:   zapcore.StringDurationEncoder,
		EncodeTime:       zapcore.RFC3339TimeEncoder,
		ConsoleSeparator: " ",
	})
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(entryWriter{w})), zap.InfoLevel))
}

// entryWriter escapes log entries, which zap hands over one to a Write.
type entryWriter struct{ w io.Writer }

func (e entryWriter) Write(entry []byte) (int, error) {
	line := text.Line(strings.TrimSuffix(string(entry), "\n"))
	if _, err := io.WriteString(e.w, line+"\n"); err != nil {
		return 0, err
	}
	return len(entry), nil
}
