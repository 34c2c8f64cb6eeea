//go:build !unix

package ipc

// WithholdInherited does nothing here.
func WithholdInherited() error { return nil }
