package shellexec

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sinkguard/sinkguard/approval"
	"github.com/sinkguard/sinkguard/internal/sandbox"
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
	"github.com/sinkguard/sinkguard/internal/sandbox/hostfilter"
)

// maxRefused is how many refused connections one result names.
const maxRefused = 8

// Connection is one attempt by a command to connect to a host, or to a port of the machine.
type Connection struct {
	// Target is the host and port that it asked for, and Address the one that it got.
	Target, Address string
	// Err says why it got none.
	Err error
	// Needs is set if the sandbox refused it, to the grant that would allow it.
	Needs *approval.Grant
}

// Port is a TCP port that a job listens on, and the URL at which the user finds it.
type Port = broker.Port

// callNetwork holds a call's part in the network. It is safe for concurrent use.
type callNetwork struct {
	onConnect func(Connection) // may be nil
	once      sync.Once
	client    *broker.Client
	stopProxy func()   // set if the call has a proxy of its own in place of the broker
	sockets   findings // the unix sockets that it was refused

	mu          sync.Mutex
	reasons     []string          // for the connections refused since the last result
	needs       hostfilter.Grants // what would allow those
	everRefused atomic.Bool
}

// brokered reports whether hosts and ports can be granted one by one.
func (s *resolvedConfig) brokered() bool { return s.Tier != sandbox.None && s.NoBroker == "" }

// hasHosts reports whether the filter lets the call reach some hosts.
func (c *call) hasHosts() bool {
	return c.config.brokered() && !c.grant.Network && len(c.config.Hosts)+len(c.access.Hosts) > 0
}

// networkIsListed reports whether the config or the call says where it may connect. A yes
// to a network client then opens nothing more. Otherwise it opens the machine's network.
func (c *call) networkIsListed() bool { return c.hasHosts() || c.config.brokered() && c.askedPorts }

// grants returns what the call may connect to now. A running job follows changes of the
// config and of the kept rules.
func (c *call) grants() hostfilter.Grants {
	e := c.session.executor
	config, kept := e.config(), e.kept.Shell(c.base.Root)
	return hostfilter.Grants{
		Hosts: slices.Concat(config.Hosts, kept.Hosts, c.wanted.Hosts),
		Ports: slices.Concat(config.Ports, kept.Ports, c.wanted.Ports),
	}
}

// brokerClient returns the admitted call's client of the broker, which finish closes.
func (c *call) brokerClient() *broker.Client {
	c.network.once.Do(func() {
		spec := sandbox.Spec{Support: c.config.Support, Network: c.grant.Network, Sockets: c.config.Sockets}
		c.network.client = spec.NewClient(broker.Rules{
			Filter: c.newFilter(), UserPorts: c.config.Ports,
			Refused: func(name string) { c.network.sockets.add(name) },
		})
	})
	return c.network.client
}

func (c *call) newFilter() *hostfilter.Filter {
	return &hostfilter.Filter{Grants: c.grants, Report: c.connected, Names: &c.session.names}
}

func (c *call) connected(attempt hostfilter.Connection) {
	n, connection := &c.network, Connection{Target: attempt.Target, Address: attempt.Address, Err: attempt.Err}
	if needs := attempt.Needs; needs != nil {
		connection.Needs = &approval.Grant{Workspace: c.config.Root, Hosts: needs.Hosts, Ports: needs.Ports}
		n.everRefused.Store(true)
		n.mu.Lock()
		if reason := attempt.Err.Error(); !slices.Contains(n.reasons, reason) && len(n.reasons) < maxRefused {
			n.reasons, n.needs = append(n.reasons, reason), n.needs.Add(*needs)
		}
		n.mu.Unlock()
	}
	if n.onConnect != nil {
		n.onConnect(connection)
	}
}

// reportNetwork adds to result the ports that the call listens on, and the connections
// refused since the last result.
func (c *call) reportNetwork(result *Result) {
	n := &c.network
	result.Ports = c.brokerClient().Ports()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.reasons == nil {
		return
	}
	// The next call must ask again for what this one was given.
	access, _ := json.Marshal(n.needs.Add(hostfilter.Grants{Hosts: c.wanted.Hosts, Ports: c.wanted.Ports}))
	result.note("The sandbox refused a connection: %s. To ask the user for it, send execute_command with access: %s.",
		strings.Join(n.reasons, "; "), access)
	n.reasons, n.needs = nil, hostfilter.Grants{}
}
