package faults

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"kedge/test/harness"
)

// A fault breaks something, perhaps the disk at an index, and returns what mends it.
type fault struct {
	name   string
	strike func(s *soak, victim int) (mend func())
}

var (
	// These two can come on top of a dead or a full disk.
	restarts    = []fault{{"SIGKILL", (*soak).kill}, {"SIGTERM", (*soak).terminate}}
	fatalFaults = append([]fault{{"power cut", (*soak).blackOut}, {"boot without a disk", (*soak).bootShort}}, restarts...)

	deadDisk, fullDisk = fault{"dead disk", (*soak).loseDisk}, fault{"full disk", (*soak).fillDisk}
	localFaults        = []fault{
		deadDisk, fullDisk, {"replaced disk", (*soak).replaceDisk}, {"hung disk", (*soak).hangDisk}, {"pause", (*soak).pause},
	}

	// These can come on top of any other.
	networkFaults = []fault{
		{"link cut", (*soak).cutLink}, {"link stalled", (*soak).stallLink}, {"upstream killed", (*soak).killUpstream},
		{"connections reset", (*soak).resetConnections},
	}
)

// suffer deals rounds of faults in a shuffled order: the fatal ones given, and all others. With no length, it deals the fatal
// ones once, or else the others.
func (s *soak) suffer(length time.Duration, fatal []fault, afterEach func()) {
	deck := slices.Concat(fatal, localFaults, networkFaults, []fault{{"new certificate", (*soak).renewCertificate}})
	if length == 0 && fatal != nil {
		deck = slices.Clone(fatal)
	}
	for round, deadline := 0, time.Now().Add(length); time.Now().Before(deadline) || length == 0 && round < len(deck); round++ {
		if round%len(deck) == 0 {
			s.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		first := deck[round%len(deck)]
		mend := s.inflict(first)
		s.linger()
		if more := onTopOf(first, fatal != nil); length > 0 && len(more) > 0 && s.random.IntN(2) == 0 {
			mendSecond := s.inflict(more[s.random.IntN(len(more))])
			s.linger()
			mendSecond()
		}
		mend()
		s.recovers()
		afterEach()
	}
}

// onTopOf returns the faults that may strike while one lasts.
func onTopOf(first fault, mayRestart bool) []fault {
	switch {
	case slices.ContainsFunc(networkFaults, func(f fault) bool { return f.name == first.name }):
		return nil
	case mayRestart && (first.name == deadDisk.name || first.name == fullDisk.name):
		return restarts
	}
	return networkFaults
}

func (s *soak) inflict(f fault) (mend func()) {
	victim := s.random.IntN(len(s.disks))
	s.t.Logf("%s %s (%d)", time.Now().Format("15:04:05.000"), f.name, victim)
	s.struck[f.name]++
	return f.strike(s, victim)
}

// linger now and then outlasts every timeout of the clients, the uplink and the disks.
func (s *soak) linger() {
	longest := 2 * time.Second
	if *soakLength == 0 {
		longest = 200 * time.Millisecond
	} else if s.random.IntN(4) == 0 {
		longest = 2 * *hang
	}
	time.Sleep(time.Duration(s.random.Int64N(int64(longest))))
}

// serveOn has the box show, in half of a long soak's rounds, that it does without a disk.
func (s *soak) serveOn(excused ...string) {
	if *soakLength > 0 && s.random.IntN(2) == 0 {
		s.load.flows(excused...)
	}
}

func (s *soak) start() { harness.Must(s.t, s.Start()) }

func (s *soak) kill(int) func() {
	harness.Must(s.t, s.Kill())
	return s.start
}

func (s *soak) terminate(int) func() {
	harness.Must(s.t, s.Stop())
	return s.start
}

func (s *soak) blackOut(int) func() {
	s.cutPower(s.t)
	return s.start
}

func (s *soak) bootShort(victim int) func() {
	s.cutPower(s.t)
	s.disks[victim].unplug(s.t)
	s.start()
	s.serveOn()
	return func() { harness.Must(s.t, s.disks[victim].mount()) }
}

func (s *soak) pause(int) func() {
	harness.Must(s.t, unix.Kill(s.Pid(), unix.SIGSTOP))
	return func() { harness.Must(s.t, unix.Kill(s.Pid(), unix.SIGCONT)) }
}

func (s *soak) loseDisk(victim int) func() {
	s.killDisk(s.t, s.disks[victim])
	s.serveOn()
	return func() { s.disks[victim].remount(s.t) }
}

func (s *soak) replaceDisk(victim int) func() {
	d := s.disks[victim]
	forfeit := s.load.stakedOn(d)
	s.killDisk(s.t, d)
	s.serveOn()
	return func() {
		d.swap(s.t) // which waits for the broker to give the disk up
		s.kedgeDisk(s.t, "retire", "--yes", d.dir())
		s.kedgeDisk(s.t, "add", d.dir())
		forfeit()
	}
}

func (s *soak) hangDisk(victim int) func() {
	thaw := s.holders[victim].freeze(s.t)
	// The uplink's connection to its own box may hang with the disk, and is given up after as much as a minute.
	s.serveOn("push", "pull")
	return thaw
}

func (s *soak) fillDisk(victim int) func() {
	d := s.disks[victim]
	d.glutton(s.t)()
	return func() { harness.Must(s.t, os.Remove(d.gluttonFile())) }
}

func (s *soak) cutLink(int) func() {
	s.link.Cut()
	return s.link.Mend
}

func (s *soak) stallLink(int) func() {
	s.link.Stall()
	return s.link.Mend
}

func (s *soak) killUpstream(int) func() {
	harness.Must(s.t, s.hq.Kill())
	return func() { harness.Must(s.t, s.hq.Start()) }
}

func (s *soak) resetConnections(int) func() {
	s.cable.reset()
	return func() {}
}

func (s *soak) renewCertificate(int) func() {
	name := harness.Name(s.t)
	harness.Must(s.t, os.Rename(s.issue(name).File, s.keystore))
	harness.Must(s.t, unix.Kill(s.Pid(), unix.SIGHUP))
	return func() {
		harness.Eventually(s.t, "the new certificate", func() bool {
			conn, err := tls.Dial("tcp", s.AddrOf(harness.SASLSSL), s.cable.trust)
			harness.Must(s.t, err)
			defer conn.Close()
			return conn.ConnectionState().PeerCertificates[0].Subject.CommonName == name
		})
	}
}

// A cable carries clients' TLS connections, and can reset them all.
type cable struct {
	trust *tls.Config
	mu    sync.Mutex // guards conns
	conns []*net.TCPConn
}

func newCable(trust *tls.Config) *cable {
	trust.ServerName = "localhost"
	return &cable{trust: trust}
}

func (c *cable) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns = append(c.conns, conn.(*net.TCPConn))
	return tls.Client(conn, c.trust), nil
}

func (c *cable) reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, conn := range c.conns {
		reset(conn)
	}
	c.conns = nil
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // it may be closed already
	conn.Close()
}
