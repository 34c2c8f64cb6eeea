package proxy_test

import (
	"flag"
	"log"
	"testing"
)

// These tests mostly wait for time-outs, so more can run at once than there are
// cores. The command line still overrides this.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "12"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
