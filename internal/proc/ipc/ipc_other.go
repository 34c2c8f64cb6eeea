//go:build !unix

// Package ipc connects the program to its helper processes, of which there are none on this system.
package ipc

// WithholdInherited does nothing here.
func WithholdInherited() error { return nil }
