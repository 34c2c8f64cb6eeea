//go:build !linux

package protected

import "os"

// There is no inotify here, and a file is not followed through renames.

type notifier struct{}

func newNotifier() *notifier                { return nil }
func (*notifier) watch(string) bool         { return false }
func (*notifier) watches(string) bool       { return false }
func (*notifier) size() int                 { return 0 }
func (*notifier) created() ([]string, bool) { return nil, false }
func (*notifier) close()                    {}

type handle struct{ info os.FileInfo }

func open(string, os.FileInfo) *handle { return nil }
func (*handle) path() (string, bool)   { return "", false }
func (*handle) close()                 {}

func hasHardLinks(string) bool { return true }
