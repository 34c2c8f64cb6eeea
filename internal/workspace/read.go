package workspace

import (
	"io"
	"os"
	"syscall"
)

// ReadRegular reads the start of a file that commands may have put there: nothing
// of a fifo or a device, or after an error.
func ReadRegular(file string, limit int64) []byte {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.OpenFile(file, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may have become a fifo since
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	data, _ := io.ReadAll(io.LimitReader(f, limit))
	return data
}
