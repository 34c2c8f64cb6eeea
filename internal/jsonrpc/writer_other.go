//go:build !unix

package jsonrpc

import "io"

func isNonblocking(io.Writer) bool { return false }

func writeWhatFits(io.Writer, []byte) int { return 0 }

func readerIsGone(io.Writer) bool { return false }
