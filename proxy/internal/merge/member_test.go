package merge_test

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestRestartsAndReplaysNoCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		m.client.Send(request("1", "logging/setLevel", `{"level":"error"}`))
		m.client.Want(result("1", "{}"))
		a.WantParts("logging/setLevel")
		b.WantParts("logging/setLevel")
		m.client.Send(call("2", "a__t", "{}"))
		a.WantParts("tools/call")
		a.Send(request("1", "roots/list", "{}"))
		serverRequest := m.client.WantID()

		_ = a.Out.Close()
		a = m.initResult("a")
		m.client.WantParts(`"id":2`, `"error"`, `server \"a\"`)
		m.client.WantParts("cancelled", `"requestId":`+serverRequest)
		for range 2 {
			for _, list := range []string{"tools", "prompts", "resources"} {
				m.client.WantParts(list + "/list_changed")
			}
		}
		a.WantParts("notifications/initialized")
		a.WantParts("logging/setLevel", `"error"`)
		m.client.Send(call("3", "a__next", "{}"))
		a.WantParts(`"name":"next"`)
	})
}

func TestGoesOnWithoutSlowAndNewerServers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, "quick", "slow", "newer")
		m.client.Send(request("9", "server/discover", "{"+stateless+"}"))
		m.client.WantParts("-32601", "initialize")
		m.initParams()
		quick := m.initResult("quick")
		(<-m.starts["newer"]).Answer(notFound)
		m.client.WantParts(`"id":0`, `"prompts"`)
		quick.WantParts("notifications/initialized")
		if m.log.FilterMessageSnippet(`"newer" is not available`).FilterMessageSnippet("2025-11-25").Len() != 1 {
			t.Errorf("log: %v", m.log.All())
		}

		m.client.Send(call("1", "slow__dropped", "{}"))
		m.client.Send(call("2", "slow__kept", "{}"))
		m.client.Send(notification("cancelled", `{"requestId":1}`))
		m.client.Send(call("3", "quick__t", "{}"))
		quick.Answer(`"result":{}`)
		m.client.Want(result("3", "{}"))
		slow := m.initResult("slow")
		m.client.WantParts("tools/list_changed")
		slow.WantParts("notifications/initialized")
		slow.WantParts(`"name":"kept"`)
	})
}

func TestAnswersForAServerThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, "down")
		m.initParams()
		(<-m.starts["down"]).Answer(notFound)
		m.client.WantParts(`"id":0`) // which waits for the failure, so the back-off has begun
		m.client.Send(call("1", "down__t", "{}"))
		m.client.WantParts(`"id":1`, `server \"down\"`)
	})
}

func TestBackOffDoublesAndALongRunResetsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, "a")
		run := <-m.starts["a"]
		restart := func() time.Duration {
			stopped := time.Now()
			_ = run.Out.Close()
			run = <-m.starts["a"]
			return time.Since(stopped)
		}
		for _, seconds := range []float64{0.25, 0.5, 1, 2, 4, 8, 16, 30, 30} {
			if got := restart(); got.Seconds() != seconds {
				t.Fatalf("restarted after %v, want %v s", got, seconds)
			}
		}
		time.Sleep(time.Minute)
		if got := restart(); got != 250*time.Millisecond {
			t.Errorf("restarted after %v", got)
		}
	})
}

func TestASilentServerIsWaitedForAndThenRestarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := start(t, "silent")
		began := time.Now()
		at := func(want time.Duration) {
			t.Helper()
			if got := time.Since(began); got != want {
				t.Errorf("after %v, want %v", got, want)
			}
		}
		m.initParams()
		m.client.Send(request("1", "tools/list", "{}"))
		m.client.Send(call("2", "silent__t", "{}"))
		m.client.WantParts(`"id":0`, `"result"`)
		at(3 * time.Second)
		m.client.Want(result("1", `{"tools":[]}`))
		at(5 * time.Second)
		m.client.WantParts(`"id":2`, "still starting")
		at(10 * time.Second)
		<-m.starts["silent"]
		<-m.starts["silent"]
		at(2*time.Minute + 250*time.Millisecond)
	})
}

func TestUnansweredRequestsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a, b := startTwo(t)
		var serverRequest string
		for n := range 16_384 {
			m.client.Send(call(strconv.Itoa(n), "a__t", "{}"))
			a.Next()
			a.Send(request(strconv.Itoa(n), "roots/list", "{}"))
			if n == 0 {
				serverRequest = m.client.WantID()
			} else {
				m.client.Next()
			}
		}
		m.client.Send(call(`"over"`, "a__t", "{}"))
		m.client.WantParts(`"id":"over","error"`, "unanswered")
		a.Send(request(`"over"`, "roots/list", "{}"))
		a.WantParts(`"id":"over","error"`, "unanswered")
		m.client.Send(call(`"other"`, "b__t", "{}"))
		b.WantParts("tools/call")

		m.client.Send(notification("cancelled", `{"requestId":0}`))
		a.WantParts("cancelled")
		m.client.Send(call(`"again"`, "a__t", "{}"))
		a.WantParts("tools/call")
		m.client.Send(result(serverRequest, "{}"))
		a.Want(result("0", "{}"))
		a.Send(request(`"again"`, "roots/list", "{}"))
		m.client.WantParts("roots/list")
	})
}
