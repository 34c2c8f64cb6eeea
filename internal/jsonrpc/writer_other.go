//go:build !unix

package jsonrpc

import "io"

func tryWriter(io.Writer) func([]byte) int { return nil }

func readerIsGone(io.Writer) bool { return false }
