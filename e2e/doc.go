// Package e2e tests the built sinkguard command against real clients, servers and
// shells. It holds only tests.
package e2e
