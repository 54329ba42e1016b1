package faults

import (
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"kedge/test/harness"
)

var soakLength = flag.Duration("soak", 0, "how long TestSoak lasts; if zero, for one brief round of each fault")

// A soak is one box with everything turned on, and the upstream that it forwards to.
type soak struct {
	*box
	t      *testing.T
	random *rand.Rand
	// Freezing one of these hangs the box's disk at the same index.
	holders   []disk
	authority harness.Authority
	keystore  string
	web       string
	cable     *cable
	*upstream
	load *soakLoad
	// struck counts the faults, by name.
	struck      map[string]int
	mostThreads int
}

// TestSoak has every fault in its first half. A restart would hide a leak, so the second has only those that one process outlives.
func TestSoak(t *testing.T) {
	takeTurn(t)
	s := newSoak(t)
	s.load = s.startLoad()
	s.recovers()

	s.suffer(*soakLength/2, fatalFaults, func() {})
	var samples []levels
	began, used := time.Now(), harness.ProcessorTime(int64(s.Pid()))
	s.suffer(*soakLength/2, nil, func() { samples = append(samples, s.measure()) })
	t.Logf("one process lasted %v, on %.2f of a core and %d threads:\n%s", time.Since(began).Round(time.Second),
		float64(harness.ProcessorTime(int64(s.Pid()))-used)/float64(time.Since(began)), s.mostThreads, levelsTable(samples))
	if *soakLength >= minJudgedSoak {
		judgeLevels(samples).report(t)
	}

	h := s.load.finish()
	e := s.load.examine(t, h)
	s.awaitWhole()
	s.load.audit()
	for _, kind := range rightlyGone {
		if *soakLength >= minJudgedSoak && s.load.mirrored.count(kind) == 0 {
			t.Errorf("no record was %s", kind)
		}
	}
	s.uplinkDelivers()
	harness.Must(t, s.Stop())
	for p, end := range e.ends {
		// The broker's own topics have tombstones here, which each copy drops in its own time.
		for _, d := range s.disks {
			if slices.Contains(loadTopics, p.topic) && d.holds(p) {
				e.replicas[p] = append(e.replicas[p], stored(t, p, end, d))
			}
		}
	}
	h.judge(e).report(t)
	harness.Must(t, command(append([]string{harness.KedgeBinary(), "verify"}, s.DataDirs()...)...))
	if _, complaint, _ := strings.Cut(s.Log(), "records are damaged"); complaint != "" {
		t.Errorf("no fault damages a record, but the box logged: records are damaged%.400s", complaint)
	}
	t.Logf("faults: %v\n%s\nbesides: %v", s.struck, h.summary(), s.load.mirrored.counts)
}

func newSoak(t *testing.T) *soak {
	t.Helper()
	s := &soak{
		box: new(box), t: t, random: rand.New(rand.NewPCG(*seed, 0)),
		authority: harness.NewAuthority(t), upstream: newUpstream(t), struck: map[string]int{},
	}
	o := harness.Options{Args: []string{"--config", s.uplinkFile(t)}, Settings: map[string]string{
		"super.users": "User:ANONYMOUS;User:" + harness.User, "auto.create.topics.enable": "false",
		// What takes days at the defaults has to come round many times.
		"log.segment.bytes": "1MiB", "log.roll.ms": "10s", "log.checkpoint.interval.ms": "3s", "log.scrub.interval.ms": "2m",
		"log.retention.check.interval.ms": "500", "log.cleaner.backoff.ms": "500", "log.cleaner.delete.retention.ms": "20s",
		"producer.id.expiration.ms": "2m", "transactional.id.expiration.ms": "2m", "connections.max.reauth.ms": "20s",
		"disk.hang.ms": fmt.Sprint(hang.Milliseconds()), "disk.failover.ms": "1s", "disk.reserve.bytes": "16MiB",
		"group.initial.rebalance.delay.ms": "0", "group.consumer.session.timeout.ms": "3s", "group.consumer.heartbeat.interval.ms": "500",
	}}
	// Segments stay open until they take a third of the descriptors, which at this limit they soon do.
	o.Prefix = []string{"prlimit", fmt.Sprint("--nofile=", soakDescriptors)}
	for i := range 3 {
		holder := newDisk(t, "xfs")
		d := newDiskIn(t, holder.mountPoint, filesystems[i%len(filesystems)], diskBytes*3/4)
		s.holders, s.disks, o.DataDirs = append(s.holders, holder), append(s.disks, d), append(o.DataDirs, d.dir())
	}
	o = harness.Secured(t, o, s.authority)
	s.keystore = o.Settings["ssl.keystore.location"]
	s.Broker, s.web = harness.StartKedgeWithHTTP(t, "http", o)
	keepLog(t, "box.log", s.Broker)
	harness.Dial(t, s.Addr()).AddUser(harness.User)
	s.cable = newCable(s.authority.ClientConfig(nil))
	return s
}

// secureReach is by TLS and SCRAM.
func (s *soak) secureReach() reach {
	return reach{
		seeds: []string{s.AddrOf(harness.SASLSSL)}, dial: s.cable.dial, clientLog: artifact(s.t, "clients.log"),
		options: []kgo.Opt{
			kgo.SASL(harness.SASL(harness.SCRAM512, harness.User, harness.Password)),
			// There is no other box to try, and on a busy machine the logins after each timeout would bring on the next.
			kgo.RequestTimeoutOverhead(5 * clientTimeout),
		},
	}
}

func (s *soak) issue(name string) *harness.Certificate {
	return s.authority.Issue(s.t, pkix.Name{CommonName: name}.ToRDNSequence())
}

// recovers waits for every client to get on and every copy to be in sync, and then holds the box to its word.
func (s *soak) recovers() {
	s.t.Helper()
	s.cutLongRests()
	s.load.flows()
	s.awaitWhole()
	s.load.audit()
	if s.t.Failed() {
		s.t.FailNow()
	}
}

// A diskReport is what the soak reads of `kedge disk list --json`.
type diskReport struct {
	Partial bool
	Disks   []struct {
		Path, State string
		RestMs      int64 `json:"rest_ms"`
		Copies      []struct {
			Topic, Role string
			Bytes       int64
		}
	}
	Shortfalls []any
}

func (s *soak) listDisks() (report diskReport, err error) {
	argv := s.diskCommand("list", "--json")
	out, err := exec.Command(argv[0], argv[1:]...).Output()
	if len(out) == 0 {
		return report, err
	}
	return report, json.Unmarshal(out, &report) // its exit status only sums the report up
}

// diagnose returns nil if the box is whole.
func (s *soak) diagnose() error {
	report, err := s.listDisks()
	if err == nil && (report.Partial || len(report.Shortfalls) > 0) {
		err = fmt.Errorf("the report is partial (%v), or has the shortfalls %v", report.Partial, report.Shortfalls)
	}
	for _, d := range report.Disks {
		if d.State != "online" {
			err = errors.Join(err, fmt.Errorf("%s is %s", d.Path, d.State))
		}
		for _, c := range d.Copies {
			if c.Role != "" {
				err = errors.Join(err, fmt.Errorf("a copy of %s on %s is %s", c.Topic, d.Path, c.Role))
			}
		}
	}
	return err
}

func (s *soak) awaitWhole() {
	s.t.Helper()
	settles(s.t, "the box to be whole", s.diagnose)
}

// cutLongRests adds again a disk that has failed so often that the box leaves it out for minutes. Shorter rests run their course.
func (s *soak) cutLongRests() {
	s.t.Helper()
	settles(s.t, "the disks to be taken back", func() error {
		report, err := s.listDisks()
		for _, d := range report.Disks {
			if time.Duration(d.RestMs)*time.Millisecond > harness.Patience/3 {
				s.struck["rest cut short"]++
				s.kedgeDisk(s.t, "add", d.Path)
			} else if d.State == "failed" {
				err = errors.Join(err, fmt.Errorf("%s has failed", d.Path))
			}
		}
		return err
	})
}

// settles is harness.Eventually for a check that can say what is amiss.
func settles(t *testing.T, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(200 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("waited %v for %s: %v", harness.Patience, what, err)
		}
	}
}
