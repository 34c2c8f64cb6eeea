//go:build !linux

package protected

import (
	"errors"
	"os"
)

func hold(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func hasHardLinks(string) bool { return true }
