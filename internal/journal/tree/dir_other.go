//go:build !unix

package tree

import (
	"errors"
	"fmt"
	"os"
)

type dir int

const outside dir = 0

var errPlatform = fmt.Errorf("the journal needs a Unix system: %w", errors.ErrUnsupported)

func (dir) openDir(string) (dir, error)              { return 0, errPlatform }
func (dir) openFile(string) (*os.File, Entry, error) { return nil, Entry{}, errPlatform }
func (dir) create(string) (*os.File, error)          { return nil, errPlatform }
func (dir) close()                                   {}
func (dir) names(int) ([]string, error)              { return nil, errPlatform }
func (dir) stat() (Entry, error)                     { return Entry{}, errPlatform }
func (dir) lstat(string) (Entry, error)              { return Entry{}, errPlatform }
func (dir) readlink(string) (string, error)          { return "", errPlatform }
func (dir) mkdir(string) error                       { return errPlatform }
func (dir) symlink(_, _ string) error                { return errPlatform }
func (dir) unlink(string) error                      { return errPlatform }
func (dir) rmdir(string) error                       { return errPlatform }
func (dir) setMode(uint32) error                     { return errPlatform }
func (dir) rename(string, dir, string) error         { return errPlatform }
func (dir) link(string, dir, string) error           { return errPlatform }
func (dir) chown(string, uint32, uint32) error       { return errPlatform }
func (dir) setTime(string, int64) error              { return errPlatform }
func (dir) chmod(string, uint32) error               { return errPlatform }
func (dir) hasWriter() (bool, bool)                  { return false, false }
func gone(error) bool                                { return false }
