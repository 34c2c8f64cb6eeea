//go:build unix && !linux

package worker

import (
	"errors"
	"os"
)

func threadID() int { return 0 }

// move passes on what the pipe src holds.
func move(src, dst *os.File) (int64, error) {
	var buffer [64 << 10]byte
	n, err := src.Read(buffer[:])
	if n > 0 {
		n, err = dst.Write(buffer[:n])
	}
	return int64(n), err
}

func signalProcess(*os.File, os.Signal) error { return errors.ErrUnsupported }

func enlarge(*os.File) bool { return false }

func dropChildSignals() {}
