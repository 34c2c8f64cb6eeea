package journal

// version is the stored format. A store with a higher number is refused. Every
// later version must open the samples in testdata.
//
// The store is state_dir/workspaces/NAME-HASH/journal, with mode 0700. Removing
// it while no call runs starts a new journal. It holds:
//
//	version          this number
//	root             the workspace's path
//	lock             the store's flock
//	reserve          space that is freed to record a call that fills the disk
//	changes/ID.json  a finished call: see [record] and [tree.Entry]
//	pending/ID.json  a running call
//	pending/ID.lock  flocked by that call's process, and a log of its claims: see [claim]
//	history          a log with a JSON [summary] of each change, in order of ending
//	index            a log of the workspace's last known entries: see [tree.Index]
//	objects/         file contents: see package blobs
//	files/ID/        what a change removed or replaced and objects/ has no copy of: see [saver]
//	backup/          git's objects, for calls with no listener, and copies that may be needed again
//	pruned           a JSON list of the times when git's objects were removed: see [pruning]
//
// Format 1 had one write for each path, none of git's files but hooks and config,
// and a backup of .git in repository/. Its records are read as they are.
//
// Package appendlog describes a log. Only large batches and rewrites are synced,
// so a power cut may lose the last half minute. Contents are checked against
// their hash before an undo starts.
const version = 2
