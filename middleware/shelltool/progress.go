package shelltool

import (
	"context"
	"fmt"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const progressEvery = time.Second

// reportProgress tells a client that asked for it that the call is still
// running, which keeps it from giving up. None is sent after stop returns.
func reportProgress(ctx context.Context, request mcp.CallToolRequest) (stop func()) {
	s := server.ServerFromContext(ctx)
	if s == nil || request.Params.Meta == nil || request.Params.Meta.ProgressToken == nil {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		ticker := time.NewTicker(progressEvery)
		defer ticker.Stop()
		for seconds := 1; ; seconds++ {
			select {
			case <-done:
				return
			case <-ticker.C:
				// A client that misses one loses nothing.
				_ = s.SendProgressNotificationToClient(ctx, mcp.ProgressNotification{Params: mcp.ProgressNotificationParams{
					ProgressToken: request.Params.Meta.ProgressToken,
					Progress:      float64(seconds),
					Message:       fmt.Sprintf("running for %d s", seconds),
				}})
			}
		}
	}()
	return func() { done <- struct{}{} }
}
