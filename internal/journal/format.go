package journal

// version is the stored format. A store with a higher number is refused. Every
// later version must open testdata/v1.
//
// The store is state_dir/workspaces/NAME-HASH/journal, with mode 0700. Removing
// it while no call runs starts a new journal. It holds:
//
//	version            this number
//	lock               the store's flock
//	reserve            space that is freed to record a call that fills the disk
//	changes/ID.json    a finished call: see [record] and [tree.Entry]
//	pending/ID.json    a running call
//	pending/ID.lock    flocked by that call's process
//	pending/ID.untold  empty: no result has yet reported what was reverted after this job
//	repository/        the backup of .git, as hard links
//	history            a log with a JSON [summary] of each change, in order of ending
//	index              a log of the workspace's last known entries: see [tree.Index]
//	objects/           file contents: see package blobs
//
// Package appendlog describes a log. Only large batches and rewrites are synced,
// so a power cut may lose the last half minute. Contents are checked against
// their hash before an undo starts.
const version = 1
