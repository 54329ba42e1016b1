package harness

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// linkQueue is how many frames a Link holds in each direction of a connection.
const linkQueue = 1024

// A Link is a bad line to one broker's plaintext listener. It gives its own address for the broker's, so that clients stay
// on it. Its methods may be called concurrently.
type Link struct {
	listener net.Listener
	target   string
	// Up and Down count the bytes to the broker and from it.
	Up, Down  atomic.Int64
	delay     atomic.Int64
	disguised atomic.Bool

	mu       sync.Mutex // guards all below
	lines    map[*line]bool
	cut      bool
	stalled  bool
	trap     *trap
	requests map[kmsg.Key]int
}

// A line is one connection.
type line struct {
	client, broker net.Conn
	dead           atomic.Bool // it takes bytes and passes none on
	asked          sync.Map    // the key of each request, by its correlation id
}

// A trap cuts the link at a request, or at its reply.
type trap struct {
	key     kmsg.Key
	atReply bool
	sprung  chan struct{}
}

// NewLink starts with a line that is perfect.
func NewLink(target string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, target: target, lines: make(map[*line]bool), requests: make(map[kmsg.Key]int)}
	go func() { // ends with Close
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.serve(client)
		}
	}()
	return l, nil
}

// Addr is what clients connect to.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Close ends every connection.
func (l *Link) Close() {
	_ = l.listener.Close() // nothing is lost with a listener
	l.Cut()
}

// Cut closes every connection, and each new one until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = true
	for each := range l.lines {
		each.close()
	}
}

// Stall silences every connection for good, as a NAT does that has forgotten them, and each new one until Mend.
func (l *Link) Stall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stalled = true
	for each := range l.lines {
		each.dead.Store(true)
	}
}

// Mend lets new connections through.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut, l.stalled = false, false
}

// SetRoundTrip delays what goes each way by half of d.
func (l *Link) SetRoundTrip(d time.Duration) { l.delay.Store(int64(d / 2)) }

// Disguise has an uplink's Metadata requests bear another client id, so that a kedge answers them as an older one does.
func (l *Link) Disguise() { l.disguised.Store(true) }

// CutAt cuts the link in place of the next request of a kind, or of its reply. It closes the channel when it has.
func (l *Link) CutAt(key kmsg.Key, reply bool) <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trap = &trap{key, reply, make(chan struct{})}
	return l.trap.sprung
}

// Requests is how many of a kind have come.
func (l *Link) Requests(key kmsg.Key) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests[key]
}

func (each *line) close() {
	each.dead.Store(true)
	_, _ = each.client.Close(), each.broker.Close() // they may have been already
}

func (l *Link) serve(client net.Conn) {
	broker, err := net.Dial("tcp", l.target)
	if err != nil {
		_ = client.Close() // which tells it
		return
	}
	each := &line{client: client, broker: broker}
	defer each.close()
	l.mu.Lock()
	cut := l.cut
	l.lines[each] = true
	each.dead.Store(l.stalled)
	l.mu.Unlock()
	if !cut {
		go l.relay(each, broker, client, &l.Down, func(frame []byte) kmsg.Key {
			asked, _ := each.asked.LoadAndDelete(binary.BigEndian.Uint32(frame[4:]))
			key, _ := asked.(kmsg.Key)
			if key == kmsg.Metadata || key == kmsg.FindCoordinator {
				copy(frame, bytes.ReplaceAll(frame, onWire(l.target), onWire(l.Addr())))
			}
			return key
		})
		l.relay(each, client, broker, &l.Up, func(frame []byte) kmsg.Key {
			key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
			if key == kmsg.Metadata && l.disguised.Load() {
				copy(frame, bytes.Replace(frame, []byte("kedge-uplink"), []byte("other-client"), 1))
			}
			each.asked.Store(binary.BigEndian.Uint32(frame[8:]), key)
			return key
		})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.lines, each)
}

// onWire spells an address as a reply does, but for the host's length.
func onWire(address string) []byte {
	parsed := netip.MustParseAddrPort(address)
	return binary.BigEndian.AppendUint32([]byte(parsed.Addr().String()), uint32(parsed.Port()))
}

// relay passes frames on, until either end closes.
func (l *Link) relay(each *line, from, to net.Conn, count *atomic.Int64, inspect func(frame []byte) kmsg.Key) {
	type delayed struct {
		frame []byte
		due   time.Time
	}
	queue := make(chan delayed, linkQueue)
	go func() { // ends with the connection
		defer close(queue)
		for {
			var size [4]byte
			if _, err := io.ReadFull(from, size[:]); err != nil {
				return
			}
			frame := append(size[:], make([]byte, binary.BigEndian.Uint32(size[:]))...)
			if _, err := io.ReadFull(from, frame[4:]); err != nil {
				return
			}
			l.note(inspect(frame), from == each.broker)
			queue <- delayed{frame, time.Now().Add(time.Duration(l.delay.Load()))}
		}
	}()
	for next := range queue {
		if time.Sleep(time.Until(next.due)); !each.dead.Load() {
			n, _ := to.Write(next.frame) // the other direction finds that it has closed
			count.Add(int64(n))
		}
	}
	// A dead line does not even tell its client that the broker has hung up.
	if from == each.client || !each.dead.Load() {
		each.close()
	}
}

func (l *Link) note(key kmsg.Key, reply bool) {
	l.mu.Lock()
	t := l.trap
	sprung := t != nil && t.key == key && t.atReply == reply
	if sprung {
		l.trap = nil
	}
	if !reply {
		l.requests[key]++
	}
	l.mu.Unlock()
	if sprung {
		l.Cut()
		close(t.sprung)
	}
}
