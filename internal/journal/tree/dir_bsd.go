//go:build unix && !linux

package tree

func (dir) chmodByHandle(_ string, _ uint32, cause error) error { return cause }

func (dir) hasWriter() (open, known bool) { return false, false }
