//go:build linux && !amd64 && !arm64

package intercept

var olderCalls map[int]fileCall

var statCalls []int
