//go:build !unix

package testkit

import "os/exec"

// These systems have no root user, and a temporary directory for each user.

func runAsNobody(*exec.Cmd) {}

func checkOwner(string) error { return nil }
