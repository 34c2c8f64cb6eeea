//go:build !unix

package wire

import "io"

func tryWriter(io.Writer) func([]byte) int { return nil }
