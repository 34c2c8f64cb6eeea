//go:build !unix

package stdio

import "os"

// Open returns standard input and output, and a function to call before exit.
func Open() (in, out *os.File, restore func()) { return os.Stdin, os.Stdout, func() {} }
