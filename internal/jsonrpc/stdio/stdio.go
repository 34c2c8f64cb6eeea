// Package stdio connects mcp-go code to a client on a pair of streams, such as the
// standard input and output of the process.
//
// Go reads and writes os.Stdin and os.Stdout with blocking calls, which can
// stall a 64 KiB message for milliseconds and cannot be interrupted. Pipes and
// sockets are therefore switched to non-blocking mode and handed to the
// runtime's poller.
package stdio

import "os"

// Open returns standard input and output, and a function to call before exit.
// The mode of a pipe is shared with every process that holds it, so restore
// puts it back. Until then, use neither os.Stdin nor os.Stdout.
//
// A write to out after its reader has gone returns an error, where os.Stdout
// would end the process with SIGPIPE.
func Open() (in, out *os.File, restore func()) {
	in, restoreIn := reopen(os.Stdin)
	out, restoreOut := reopen(os.Stdout)
	return in, out, func() {
		restoreOut()
		restoreIn()
	}
}
