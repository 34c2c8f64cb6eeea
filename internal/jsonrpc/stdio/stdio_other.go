//go:build !unix

package stdio

import "os"

func reopen(f *os.File) (*os.File, func()) { return f, func() {} }
