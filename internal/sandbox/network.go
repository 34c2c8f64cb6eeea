package sandbox

import (
	"github.com/sinkguard/sinkguard/internal/sandbox/broker"
)

// NewClient returns the broker's client for a process tree that runs under s.
func (s *Spec) NewClient(filter broker.Filter) *broker.Client {
	if s.Network {
		filter = nil
	}
	return broker.NewClient(broker.Rules{Filter: filter, Sockets: s.Sockets, KernelChecksSockets: s.ABI >= abiSockets})
}

// sharesNetworkWithoutGrant reports whether the tree is in the machine's network namespace, and may not use it.
func (s *Spec) sharesNetworkWithoutGrant() bool { return !s.Network && s.Tier != Namespaces }
