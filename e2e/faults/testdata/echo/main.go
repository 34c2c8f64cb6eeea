// Echo answers each request with its "text" argument, out of order. It never
// answers a call to the tool "hang", and reads on after "in_turn" only once it
// has answered.
package main

import (
	"encoding/json"
	"os"
	"sync"
)

func main() {
	var mu sync.Mutex
	var replies sync.WaitGroup
	defer replies.Wait()
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request struct {
			ID     json.RawMessage
			Params struct {
				Name      string
				Arguments struct{ Text string }
			}
		}
		if in.Decode(&request) != nil {
			return
		}
		if request.ID == nil || request.Params.Name == "hang" {
			continue
		}
		replies.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			content := []map[string]string{{"type": "text", "text": request.Params.Arguments.Text}}
			_ = out.Encode(map[string]any{"jsonrpc": "2.0", "id": request.ID, "result": map[string]any{"content": content}})
		})
		if request.Params.Name == "in_turn" {
			replies.Wait()
		}
	}
}
