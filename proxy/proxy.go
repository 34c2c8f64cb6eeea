// Package proxy puts a guard in front of an MCP server that speaks stdio.
//
// The proxy relays lines, not decoded messages, so it serves every protocol
// revision and whatever it does not refuse passes byte for byte. Tool arguments,
// resource URIs, prompt arguments and completion values are screened first.
// A line that the server might read differently from the
// guard is answered with an error and never forwarded.
//
// [Run] guards one server. [Merge] serves several as one, each behind a
// relay of its own.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/jsonrpc/stdio"
	"github.com/sinkguard/sinkguard/sink"
)

// Config describes one proxy. Command and Guard are required.
type Config struct {
	// Command is the upstream server, not yet started. Set its Env and Dir as
	// you like, and leave its three standard streams to the proxy.
	Command *exec.Cmd
	// Guard screens the arguments of every call to the upstream.
	Guard *sink.Guard
	// Name identifies the upstream in audit records.
	Name string
	// Watch, if set, has every shell that the upstream starts compared with the
	// arguments of its calls. Where an argument has become syntax, [sink.Deny] stops
	// the shell and refuses the call, and [sink.Warn] only logs. Windows has no watch.
	Watch sink.Mode
	// WatchWith says who reports those shells. "kernel" needs Linux 5.7, and setuid programs
	// gain no privilege under it. "runtime" loads a hook into Node and Python, and sees no
	// other server. The default, "auto", is the kernel where that works.
	WatchWith string
	// Confine, if set, runs the upstream in the sandbox.
	Confine *Confinement

	// Tools holds tools that the proxy lists after the upstream's and answers
	// itself. Their calls are not screened: their handlers judge and audit them.
	// Where a name is taken, the upstream keeps it and the added tool becomes
	// sinkguard_NAME. Register the tools before calling Run.
	Tools *server.MCPServer
	// Replaces names upstream tools that are never called. Each is listed and
	// answered as the tool of that name in Tools, or else as execute_command.
	// Without Tools, a call to one is refused.
	Replaces []string
	// Filter leaves out tools, those in Tools too.
	Filter Filter

	// Reload, if set, is called for each request. Unless it returns nil, its result takes
	// the place of Guard and Filter, and of the mode of a Watch that is on.
	Reload func() *Rules

	// Approver, if set, answers the Guard's ask verdicts in place of the client.
	Approver approval.Approver
	// StateDir is where unanswered questions wait for "sinkguard approve". The
	// default is $XDG_STATE_HOME/sinkguard.
	StateDir string
	// ConfigFile names the config that sets StateDir, if any, so that refusals can
	// tell the user to pass it to "sinkguard approve". It is not read.
	ConfigFile string

	// OnTools, if set, receives the JSON definitions of the upstream's tools once the
	// client has listed them all, and again if they change and are listed anew. It
	// runs in a goroutine of its own, and does not hold up the relay.
	OnTools func(definitions [][]byte)

	// Audit receives a record of every screened call, and Log diagnostics such as
	// findings in warn mode. Either may be nil.
	Audit, Log *zap.Logger

	// Stdin and Stdout connect to the client. Leave both nil to use those of the
	// process.
	Stdin  io.Reader
	Stdout io.Writer
	// Stderr receives the upstream's standard error, and the lines of its standard
	// output that are not protocol. The default is os.Stderr.
	Stderr io.Writer

	prefix    string // in Merge, what the client sees before the upstream's names
	sessionID string // with Tools; the relays of one Merge share it
}

// Rules are the settings of a [Config] that can change while the proxy runs.
type Rules struct {
	Guard  *sink.Guard
	Watch  sink.Mode
	Filter Filter
}

// Confinement runs an upstream in the sandbox. It can read its own program, runtime and
// packages and the paths on its command line, and write to the data directories among
// those. The fields grant more, and mean what the keys of proxy.confine do.
type Confinement struct {
	Read  []string `yaml:"read"`
	Write []string `yaml:"write"`
	Hosts []string `yaml:"hosts"`
	Ports []int    `yaml:"ports"`
	// Landlock chooses the landlock tier where the namespaces tier would work too.
	Landlock bool `yaml:"-"`
}

// Run starts the upstream and relays messages until the client's input ends, ctx
// is done or the upstream stops. At the end of input it first waits, for up to a
// minute, for the replies that are due. Within two seconds more, every request has
// been answered and the upstream's process group is gone.
//
// Run returns an error if the upstream could not start, stopped while the client
// was still there, or exited with a failure of its own. A read from cfg.Stdin may
// still be blocked when Run returns; what it reads is discarded.
func Run(ctx context.Context, cfg Config) error {
	switch {
	case cfg.Command == nil || cfg.Guard == nil:
		return errors.New("proxy: Config needs a Command and a Guard")
	case cfg.Command.Stdin != nil || cfg.Command.Stdout != nil || cfg.Command.Stderr != nil:
		return errors.New("proxy: the Command's Stdin, Stdout and Stderr must not be set")
	}
	restore, err := cfg.complete()
	if err != nil {
		return err
	}
	defer restore()

	r, err := newRelay(ctx, cfg)
	if err != nil {
		return err
	}
	defer r.close()
	release, err := r.start()
	if err != nil {
		return fmt.Errorf("start the upstream server: %w", err)
	}
	defer release()
	return r.supervise(ctx)
}

// complete checks what Run and Merge both need, and fills in the defaults. restore
// gives back the standard streams of the process.
func (cfg *Config) complete() (restore func(), err error) {
	if (cfg.Stdin == nil) != (cfg.Stdout == nil) {
		return nil, errors.New("proxy: Config needs both Stdin and Stdout, or neither")
	}
	if err := cfg.Filter.validate(); err != nil {
		return nil, err
	}
	restore = func() {}
	if cfg.Stdin == nil {
		cfg.Stdin, cfg.Stdout, restore = stdio.Open()
	}
	switch cfg.Stderr.(type) {
	case nil:
		cfg.Stderr = os.Stderr
	case *os.File: // the upstream inherits it
	default:
		cfg.Stderr = zapcore.Lock(zapcore.AddSync(cfg.Stderr)) // os/exec and the relay both write it
	}
	cfg.Audit, cfg.Log = cmp.Or(cfg.Audit, zap.NewNop()), cmp.Or(cfg.Log, zap.NewNop())
	cfg.sessionID = cmp.Or(cfg.sessionID, "proxy-"+rand.Text())
	return restore, nil
}
