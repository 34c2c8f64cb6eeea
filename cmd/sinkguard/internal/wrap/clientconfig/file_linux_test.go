package clientconfig

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAFailedWriteInPlaceLosesNothing(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "mcp.json"), sample("gemini.json")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	var limit syscall.Rlimit
	must(0, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	must(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	defer func() { must(0, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()

	err := must(Read(path)).overwrite(make([]byte, 2<<20))
	if now := must(os.ReadFile(path)); !errors.Is(err, syscall.EFBIG) || string(now) != text {
		t.Errorf("got %v, and the file holds %.100q", err, now)
	}
}
