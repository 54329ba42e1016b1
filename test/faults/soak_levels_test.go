package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"kedge/test/harness"
)

const (
	// The samples are judged in this many stretches. The process warms up in the first.
	stretches = 5
	// minJudgedSoak makes a stretch as long as what the box is slowest to forget.
	minJudgedSoak = 10 * time.Minute

	// The broker's cache of open files gets a third of its descriptors.
	soakDescriptors = 900
	maxCachedFiles  = soakDescriptors / 3

	// maxThreads is fewer than the goroutines that the load keeps.
	maxThreads = 100
)

// gauges are what must level off. Each may rise by its slack, since clients come and go and the faults differ.
var gauges = [...]struct {
	name  string
	slack float64
}{{"memory, MiB", 16}, {"heap goal, MiB", 8}, {"descriptors", 20}, {"mappings", 20}, {"goroutines", 20}, {"blocked threads", 4}, {"disk, MiB", 32}}

// levels has a reading of each gauge.
type levels [len(gauges)]float64

// cachedFiles counts the partitions' open files, as far as the cache has room for them. It is bounded, but a disk's share is
// emptied by each of its faults, so it has no level.
func (s *soak) cachedFiles() (n int) {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.Pid()))
	harness.Must(s.t, err)
	for _, link := range links {
		path, _ := os.Readlink(link) // it may just have been closed
		if partitionFile.MatchString(path) && slices.ContainsFunc(s.DataDirs(), func(dir string) bool { return strings.HasPrefix(path, dir) }) {
			n++
		}
	}
	return min(n, maxCachedFiles)
}

// blockedThreads counts those that sleep in a system call. Go parks every thread that it has ever needed, so their whole number only
// says how many system calls the worst fault held up at once.
func (s *soak) blockedThreads() (n int) {
	waits, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/wchan", s.Pid()))
	harness.Must(s.t, err)
	if s.mostThreads = max(s.mostThreads, len(waits)); len(waits) > maxThreads {
		s.t.Errorf("the box has %d threads", len(waits))
	}
	var parked int
	for _, path := range waits {
		wait, err := os.ReadFile(path)
		if harness.Must(s.t, err); strings.Contains(string(wait), "futex") {
			parked++
		} else if string(wait) != "0" { // which is running
			n++
		}
	}
	if parked == 0 {
		s.t.Fatal("the kernel does not say where threads wait")
	}
	return n
}

// partitionFile does not match one that has been deleted.
var partitionFile = regexp.MustCompile(`-\d+(/[^/ ]+)?$`)

// measure leaves out the cached files, and of the disks' use the records of topics that keep them all.
func (s *soak) measure() levels {
	const mib = 1 << 20
	t := s.t
	t.Helper()
	scrape, err := s.get("/metrics")
	harness.Must(t, err)
	metrics, err := harness.ParseMetrics(scrape)
	harness.Must(t, err)
	metric := func(name string) float64 {
		if metrics[name] == 0 {
			t.Fatalf("there is no metric %s", name)
		}
		return metrics[name]
	}
	var held harness.Footprint
	held.Sample(int64(s.Pid()))
	held.Descriptors -= s.cachedFiles()

	var used int64
	for _, d := range s.disks {
		var volume unix.Statfs_t // which unlike du counts a deleted file that is still open
		harness.Must(t, unix.Statfs(d.mountPoint, &volume))
		used += int64(volume.Blocks-volume.Bfree) * volume.Bsize
	}
	report, err := s.listDisks()
	harness.Must(t, err)
	for _, d := range report.Disks {
		for _, c := range d.Copies {
			if slices.Contains(loadTopics, c.Topic) || c.Topic == ordersTopic {
				used -= c.Bytes
			}
		}
	}
	return levels{
		float64(held.AnonymousKiB) / 1024, metric("go_memstats_next_gc_bytes") / mib, float64(held.Descriptors), float64(held.Mappings),
		metric("go_goroutines"), float64(s.blockedThreads()), float64(used) / mib,
	}
}

// medians returns a gauge's level in each stretch.
func medians(samples []levels, gauge int) (each [stretches]float64) {
	for i := range each {
		var readings []float64
		for _, sample := range samples[i*len(samples)/stretches : (i+1)*len(samples)/stretches] {
			readings = append(readings, sample[gauge])
		}
		if slices.Sort(readings); len(readings) > 0 {
			each[i] = readings[len(readings)/2]
		}
	}
	return each
}

func judgeLevels(samples []levels) verdict {
	v := verdict{}
	for i, gauge := range gauges {
		if each := medians(samples, i); each[stretches-1] > each[1]+gauge.slack {
			v.add("not level", "%s: %.0f", gauge.name, each)
		}
	}
	return v
}

func levelsTable(samples []levels) string {
	var text strings.Builder
	fmt.Fprintf(&text, "the medians of %d samples, in %d stretches", len(samples), stretches)
	for i, gauge := range gauges {
		fmt.Fprintf(&text, "\n%-15s %5.0f", gauge.name, medians(samples, i))
	}
	return text.String()
}

func TestLevelsTellALeakFromWarmingUp(t *testing.T) {
	for leaking := -1; leaking < len(gauges); leaking++ {
		samples := make([]levels, 100)
		for round := range samples {
			for i := range gauges {
				// Each rises steeply at first, and has a spike now and then.
				if samples[round][i] = float64(10 * min(round, 15)); round%10 == 9 {
					samples[round][i] *= 3
				}
				if i == leaking {
					samples[round][i] += float64(round)
				}
			}
		}
		found := judgeLevels(samples)["not level"]
		if leaking < 0 && found != nil || leaking >= 0 && (len(found) != 1 || !strings.HasPrefix(found[0], gauges[leaking].name)) {
			t.Errorf("with gauge %d leaking, found %q", leaking, found)
		}
	}
}
