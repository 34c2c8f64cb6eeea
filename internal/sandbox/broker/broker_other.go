//go:build !linux

package broker

import (
	"errors"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// Network does nothing here.
type Network struct{}

// Calls says that this needs Linux.
func Calls() ([]int, error) { return nil, errors.New("that needs Linux") }

// Handle does nothing here.
func (*Network) Handle(*Client, *intercept.Call) {}

// Join does nothing here.
func (*Network) Join(*Network) {}

// Close does nothing here.
func (*Network) Close() {}

func (*Network) publish(*Client) []Port { return nil }
func (*Network) forget(*Client)         {}
