//go:build !linux

package main

import "log"

func main() { log.Fatal("the benchmark needs Linux, for the sandbox and for /proc") }
