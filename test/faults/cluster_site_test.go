package faults

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"kedge/test/harness"
)

// A namespace is a network of the test's own, as the file that it is mounted on.
type namespace string

func newNamespace(t *testing.T) namespace {
	t.Helper()
	path := filepath.Join(t.TempDir(), "net")
	harness.Must(t, os.WriteFile(path, nil, 0o600))
	harness.Must(t, command("unshare", "--net="+path, "ip", "link", "set", "lo", "up"))
	t.Cleanup(func() { harness.Must(t, unix.Unmount(path, unix.MNT_DETACH)) })
	return namespace(path)
}

func (n namespace) prefix() []string { return []string{"nsenter", "--net=" + string(n)} }

func (n namespace) run(t *testing.T, argv ...string) {
	t.Helper()
	harness.Must(t, command(slices.Concat(n.prefix(), argv)...))
}

func (n namespace) ip(t *testing.T, format string, a ...any) {
	t.Helper()
	n.run(t, strings.Fields("ip "+fmt.Sprintf(format, a...))...)
}

// dial connects from inside the namespace, on a thread that ends with the call.
func (n namespace) dial(ctx context.Context, network, addr string) (conn net.Conn, err error) {
	file, err := os.Open(string(n))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = (&net.Dialer{Timeout: clientTimeout}).DialContext(ctx, network, addr)
		}
	}()
	<-done
	return conn, err
}

// A site is three boxes with two disks each. Each has a cable to a router, which is also where the clients are.
type site struct {
	*harness.Cluster
	reach
	router  namespace
	members []member
}

type member struct {
	*box
	node    int32
	host    string
	network namespace
}

func newSite(t *testing.T, settings map[string]string) *site {
	t.Helper()
	s := &site{router: newNamespace(t)}
	s.router.run(t, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
	var each []harness.Options
	for node := int32(1); node <= 3; node++ {
		m := member{box: new(box), node: node, host: fmt.Sprintf("10.0.%d.2", node), network: newNamespace(t)}
		s.router.ip(t, "link add name box%d type veth peer name lan netns %s", node, m.network)
		s.router.ip(t, "address add 10.0.%d.1/24 dev box%[1]d", node)
		s.router.ip(t, "link set box%d up", node)
		m.network.ip(t, "address add %s/24 dev lan", m.host)
		m.network.ip(t, "link set lan up")
		m.network.ip(t, "route add default via 10.0.%d.1", node)
		o := harness.Options{Settings: settings, Prefix: m.network.prefix(), Host: m.host, Dial: s.router.dial}
		for _, filesystem := range filesystems {
			d := newDisk(t, filesystem)
			m.disks, o.DataDirs = append(m.disks, d), append(o.DataDirs, d.dir())
		}
		s.members, each = append(s.members, m), append(each, o)
	}
	s.Cluster = harness.StartClusterOf(t, each...)
	s.reach = reach{seeds: s.Addrs(), dial: s.router.dial, clientLog: artifact(t, "clients.log")}
	for _, m := range s.members {
		m.Broker = s.Node(m.node)
		keepLog(t, fmt.Sprint("node-", m.node, ".log"), m.Broker)
	}
	return s
}

// drop has the router discard, without a word, the packets that each selector of `ip rule` matches.
func (s *site) drop(t *testing.T, selectors ...string) (mend func()) {
	t.Helper()
	for _, selector := range selectors {
		s.router.ip(t, "rule add %s blackhole", selector)
	}
	return func() {
		for _, selector := range selectors {
			s.router.ip(t, "rule delete %s blackhole", selector)
		}
	}
}

// packetsTo selects all that one box sends another.
func (m member) packetsTo(other member) string { return "from " + m.host + " to " + other.host }

// callsTo selects only the connections that it opens, as a firewall would.
func (m member) callsTo(other member) string {
	return m.packetsTo(other) + " ipproto tcp dport " + portOf(other.PeerAddr())
}

func portOf(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }

// disk runs one of kedge disk's commands on the box.
func (m member) disk(t *testing.T, arguments ...string) {
	t.Helper()
	m.network.run(t, m.diskCommand(arguments...)...)
}

// cutPower takes every box at one moment, so that none has time to notice another.
func (s *site) cutPower(t *testing.T) {
	t.Helper()
	for _, m := range s.members {
		harness.Must(t, unix.Kill(m.Pid(), unix.SIGSTOP))
	}
	for _, m := range s.members {
		m.cutPower(t)
	}
}
