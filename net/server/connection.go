package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"os"
	"sync"
	"time"

	"kedge/io/sendfile"
	"kedge/net/api"
	"kedge/net/meter"
)

const (
	// stallLimit is how long a peer may leave a request half sent, or a reply not taken, without moving a byte.
	stallLimit = 30 * time.Second
	// drainWindow is how long a stopping broker goes on reading, for requests that were already on their way.
	drainWindow = 100 * time.Millisecond
	// dozeAfter is longer than the pauses of a client that is at work.
	dozeAfter = 5 * time.Second
	forever   = 100 * 365 * 24 * time.Hour
	// uncounted is the memory that a request or a reply may take outside the pools.
	uncounted = 16 << 10
)

// A connection reads requests and answers them in order. Produce requests overlap, and are answered by the pipeline.
// Any other waits for those before it, and is answered before the next is read.
type connection struct {
	server  *Server
	stream  sendfile.Conn
	address netip.AddrPort
	peer    *meter.Peer
	seat    seat
	// ctx ends when the broker stops or the connection is evicted.
	ctx    context.Context
	cancel context.CancelCauseFunc

	raw      *sendfile.Input
	input    io.Reader // raw, or TLS
	writer   writer
	session  *api.Session
	frames   frameReader
	pipeline pipeline
	work     work
	loginBy  time.Time

	mu           sync.Mutex    // guards the two below, and so the read deadline
	lastDeadline bool          // the read deadline may no longer move
	deadline     time.Duration // from origin, since that takes one reading of the clock and not two
}

func newConnection(server *Server, stream sendfile.Conn, address netip.AddrPort) (*connection, error) {
	c := &connection{server: server, stream: stream, address: address}
	socket, err := sendfile.New(stream, c.writer.blocked)
	if err == nil {
		c.raw, err = sendfile.NewInput(stream)
	}
	if err != nil {
		return nil, err
	}
	c.input = c.raw
	evict := func() { c.evict(errEvicted) }
	c.ctx, c.cancel = context.WithCancelCause(server.running)
	c.writer = writer{server: server, socket: socket, output: socket, claim: claim{evict: evict}}
	c.frames = frameReader{read: c.read, check: c.checkFrame, memory: server.memory, claim: claim{evict: evict}}
	c.work.ctx, c.work.pool, c.work.claim.evict = c.ctx, server.memory.work, evict
	c.pipeline.init(c)
	return c, nil
}

var (
	errIdle    = errors.New("the connection is idle")
	errEvicted = meter.TooSlow.Because("it was among the slowest to send or read while queued.max.request.bytes was short")
)

// serve runs the connection to its end, in one goroutine after another. greet says who is on it.
func (c *connection) serve(greet func() (api.Client, error)) {
	c.doze(0, func() error {
		client, err := greet()
		if err != nil {
			return err
		}
		client.HungUp = c.raw.HungUp
		client.Address, client.Peer, client.Memory = c.address.Addr(), c.peer, &c.work
		c.session = c.server.broker.NewSession(client)
		return c.serveRequests()
	})
}

// doze waits for input with no buffer and on a new, small stack, so that idle connections take little memory and little
// of the collector's time. Then it does the work.
func (c *connection) doze(idle time.Duration, work func() error) {
	err := c.expectInput(c.patience(c.server.Store.Settings().ConnectionMaxIdle-idle), false)
	if err == nil {
		err = c.raw.Await()
	}
	if err == nil {
		err = c.guarded(work)
	}
	c.frames.rest()
	if errors.Is(err, errIdle) {
		go c.doze(dozeAfter, c.serveRequests)
		return
	}
	c.finish(err)
}

func (c *connection) finish(err error) {
	c.work.Release()
	// The requests before a bad one, or before the peer's last byte, are still answered.
	if failure := c.pipeline.wait(); failure != nil {
		err = failure
	}
	c.close(err)
	c.server.door.leave(c)
	c.server.handlers.Done()
}

func (c *connection) serveRequests() error {
	for {
		if !c.loginBy.IsZero() && c.session.LoggedIn() {
			c.loginBy = time.Time{}
			c.server.door.welcome(c)
		}
		frame, err := c.frames.next(c.ctx)
		if err != nil {
			return err
		}
		if c.session.IsProduce(frame) {
			err = c.pipeline.produce(frame, c.frames.claim.size)
		} else if err = c.answer(frame); err == nil {
			// A consumer whose long polls now return at once would spin.
			err = c.ctx.Err()
		}
		// A Produce request that was large enough to count keeps its memory until it is answered.
		if err == nil && c.work.claim.size > 0 {
			err = c.pipeline.wait()
		}
		c.work.Release()
		if err != nil {
			return err
		}
		if pause := c.session.TakePause(); pause > 0 {
			c.sitOut(pause)
		}
	}
}

// answer is for every request but Produce.
func (c *connection) answer(frame []byte) error {
	if err := c.pipeline.wait(); err != nil {
		return err
	}
	// It may wait for minutes, and must not keep a buffer from the producers.
	if c.frames.claim.size > 0 {
		if err := c.work.Reserve(len(frame), true); err != nil {
			return err
		}
		frame = bytes.Clone(frame)
		c.frames.shrink()
	}
	reply, err := c.session.Handle(c.ctx, frame)
	c.work.Release()
	if reply == nil {
		return err
	}
	defer reply.Release()
	if failure := c.writer.send(reply); failure != nil {
		return failure
	}
	if len(reply.Files) > 0 && c.input == io.Reader(c.raw) {
		c.raw.ExpectSoon(1)
	}
	return err
}

// sitOut leaves the connection unread, as a quota asks.
func (c *connection) sitOut(pause time.Duration) {
	c.pipeline.flush()
	c.frames.shrink()
	select {
	case <-time.After(min(pause, c.server.Store.Settings().ConnectionMaxIdle)):
	case <-c.ctx.Done():
	}
}

func (c *connection) checkFrame(start []byte) error {
	size := int32(binary.BigEndian.Uint32(start))
	if len(start) == sizeField+keyField {
		return c.session.CheckKind(int16(binary.BigEndian.Uint16(start[sizeField:])), size)
	}
	err := c.session.CheckSize(size)
	if err == nil {
		return nil
	}
	if other := otherProtocol(start); other != "" {
		return meter.WrongProtocol.Because("it speaks %s, and this listener takes Kafka's protocol", other)
	}
	return err
}

// read is the frame reader's source.
func (c *connection) read(buffer []byte, began time.Time) (int, error) {
	// Every whole request has been seen, so the replies that are ready can go out together.
	c.pipeline.flush()
	settings := c.server.Store.Settings()
	patience := min(settings.ConnectionMaxIdle, dozeAfter)
	if !began.IsZero() {
		patience = min(settings.ConnectionMaxIdle, stallLimit, settings.Limits.TransferTime-time.Since(began))
	}
	if err := c.expectInput(c.patience(patience), false); err != nil {
		return 0, err
	}
	if c.frames.inBulk() && c.input == io.Reader(c.raw) {
		c.raw.ExpectSoon(min(c.frames.missing, len(buffer)))
	}
	n, err := c.input.Read(buffer)
	if n == 0 && began.IsZero() && patience == dozeAfter && errors.Is(err, os.ErrDeadlineExceeded) {
		return 0, errIdle // if the deadline was a final one, doze meets it too
	}
	return n, err
}

// patience cuts a wait short at the end of the time for logging in.
func (c *connection) patience(wait time.Duration) time.Duration {
	if c.loginBy.IsZero() {
		return wait
	}
	return min(wait, time.Until(c.loginBy))
}

// expectInput moves the read deadline, unless it is within a hundredth of where it should be.
func (c *connection) expectInput(within time.Duration, last bool) error {
	deadline := time.Since(origin) + min(within, forever)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastDeadline && deadline > c.deadline || !last && (deadline-c.deadline).Abs() < within/100 {
		return nil
	}
	c.deadline, c.lastDeadline = deadline, c.lastDeadline || last
	return c.stream.SetReadDeadline(origin.Add(deadline))
}

// These fail only on a connection that is already closed, which is what they are after.
func (c *connection) beginDrain()  { _ = c.expectInput(drainWindow, true) }
func (c *connection) stopReading() { _ = c.expectInput(0, true) }

// abort fails the connection's reads and writes. Unlike Close, it does not wait for a sendfile that is stuck on a disk.
func (c *connection) abort() {
	c.stopReading()
	_ = c.stream.CloseWrite()
}

// evict is abort with a reason. Any goroutine may call it.
func (c *connection) evict(reason meter.Refusal) {
	c.cancel(reason)
	c.abort()
}
