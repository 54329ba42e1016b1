package uplink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"kedge/config"
)

const (
	// maxWrite is the most that goes to the kernel at once, so that a slow link is seen to move.
	maxWrite = 32 << 10
	// Under a cap, bytes move this many times a second.
	stepsPerSecond = 16
	// keepAlive is sooner than most NATs forget a connection, and rare enough for a metered link.
	keepAlive = time.Minute
)

var errNoTLS = errors.New("it closed the connection; if that port has no TLS, set tls = false")

// A link is the way to one upstream. Its two flows share the cap.
type link struct {
	*config.Uplink
	Options
	out, in meter
}

// A meter counts and caps the bytes that go one way.
type meter struct {
	limiter *rate.Limiter // nil for no cap
	step    int
	bytes   atomic.Int64
}

func newLink(settings *config.Uplink, options Options) *link {
	l := &link{Uplink: settings, Options: options}
	for _, m := range []*meter{&l.out, &l.in} {
		if m.step = maxWrite; settings.BytesPerSecond > 0 {
			// A second's worth may be saved up, which makes good the pause that each commit takes.
			m.limiter = rate.NewLimiter(rate.Limit(settings.BytesPerSecond), int(min(settings.BytesPerSecond, math.MaxInt32)))
			m.step = int(min(settings.BytesPerSecond/stepsPerSecond, maxWrite))
		}
	}
	return l
}

func (m *meter) spend(ctx context.Context, bytes int) error {
	if m.bytes.Add(int64(bytes)); m.limiter == nil {
		return nil
	}
	return m.limiter.WaitN(ctx, bytes)
}

// connect returns a client of the upstream, which calls fail when a connection falls silent.
func (l *link) connect(ctx context.Context, fail context.CancelCauseFunc) (peer, error) {
	secure, login, err := l.Credentials(l.Uplink)
	if err != nil {
		return peer{}, err
	}
	dial := func(dialing context.Context, network, address string) (net.Conn, error) {
		dialer := net.Dialer{Timeout: l.Timeout, KeepAlive: keepAlive}
		plain, err := dialer.DialContext(dialing, network, address)
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: plain, link: l, round: ctx}
		c.silence = time.AfterFunc(math.MaxInt64, func() { fail(fmt.Errorf("%s has not answered for %v", address, l.Timeout)) })
		if secure == nil {
			return c, nil
		}
		named := secure.Clone()
		named.ServerName, _, _ = net.SplitHostPort(address) // it was just dialled
		wrapped := tls.Client(c, named)
		if err := wrapped.HandshakeContext(dialing); err != nil {
			if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
				err = errNoTLS
			}
			return nil, errors.Join(fmt.Errorf("TLS with %s: %w", address, err), c.Close())
		}
		return wrapped, nil
	}
	// A large request may take any time on a slow link, so the client's own deadline is put out of the way.
	options := []kgo.Opt{kgo.SeedBrokers(l.Brokers...), kgo.Dialer(dial), kgo.RequestTimeoutOverhead(longestTransaction)}
	if login != nil {
		options = append(options, kgo.SASL(login))
	}
	return newPeer(ctx, l.Version, options...)
}

// A conn keeps to its link's cap, and gives up when it waits and no byte moves. The client reads only while it expects a reply.
type conn struct {
	net.Conn
	link  *link
	round context.Context

	mu      sync.Mutex // guards waiting, and the setting of silence
	waiting int
	silence *time.Timer
}

func (c *conn) wait(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting += change; c.waiting > 0 {
		c.silence.Reset(c.link.Timeout)
	} else {
		c.silence.Stop()
	}
}

func (c *conn) Read(p []byte) (int, error) {
	c.wait(1)
	n, err := c.Conn.Read(p[:min(len(p), c.link.in.step)])
	c.wait(-1)
	if err != nil {
		return n, err
	}
	return n, c.link.in.spend(c.round, n)
}

func (c *conn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		step := p[written:min(len(p), written+c.link.out.step)]
		if err = c.link.out.spend(c.round, len(step)); err == nil {
			var n int
			c.wait(1)
			n, err = c.Conn.Write(step)
			c.wait(-1)
			written += n
		}
	}
	return written, err
}

func (c *conn) Close() error {
	c.silence.Stop()
	if tcp, ok := c.Conn.(*net.TCPConn); ok && !errors.Is(context.Cause(c.round), context.Canceled) {
		_ = tcp.SetLinger(0) // what a failed round has queued would only take the link from the next
	}
	return c.Conn.Close()
}
