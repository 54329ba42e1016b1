package scale

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"kedge/test/harness"
)

const sampleInterval = 50 * time.Millisecond

// A meter follows a broker over its starts.
type meter struct {
	pid         atomic.Int64
	maxMappings int
}

// phase runs work, and reports its time and the broker's peak footprint.
func (m *meter) phase(t *testing.T, name string, work func()) {
	t.Helper()
	var peak harness.Footprint
	var sampler sync.WaitGroup
	done, began := make(chan struct{}), time.Now()
	pid, usedBefore := m.pid.Load(), harness.ProcessorTime(m.pid.Load())
	sampler.Go(func() {
		for {
			select {
			case <-done:
				peak.Sample(m.pid.Load())
				return
			case <-time.After(sampleInterval):
				peak.Sample(m.pid.Load())
			}
		}
	})
	func() {
		defer close(done)
		work()
	}()
	took := time.Since(began)
	sampler.Wait()
	used := harness.ProcessorTime(m.pid.Load())
	if pid == m.pid.Load() {
		used = max(used-usedBefore, 0)
	}
	t.Logf("%-20s %6d ms %6d ms of CPU %5d MiB %5d descriptors %5d mappings",
		name, took.Milliseconds(), used.Milliseconds(), peak.AnonymousKiB>>10, peak.Descriptors, peak.Mappings)
	if peak.Mappings > m.maxMappings {
		t.Errorf("%s took %d mappings, of %d allowed", name, peak.Mappings, m.maxMappings)
	}
}
