// Package inotify reports changes to the entries of directories. It works only on Linux.
package inotify

// An Event is a kind of change to a name in a directory.
type Event int

// The kinds of event. A rename is Removed at one name and Replaced at the other.
const (
	ClosedAfterWrite Event = iota
	Modified
	AttributesChanged
	Created
	Removed
	Replaced
	NumEvents
)
