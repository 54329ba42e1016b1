// Package server is the Kafka listeners: it accepts connections, cuts their bytes into requests, sends the replies in
// order, and bounds what a client can cost. Each connection has a goroutine of its own.
package server

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"kedge/io/relay"
	"kedge/net/api"
	"kedge/net/auth"
	"kedge/net/cluster"
	"kedge/net/meter"
	"kedge/net/uplink"
	"kedge/store"
)

// shutdownLimit is how long a stop waits for clients to take their replies.
const shutdownLimit = 5 * time.Second

// Options are what a server needs.
type Options struct {
	Store   *store.Store
	Uplinks *uplink.Uplinks
	Guard   *auth.Guard
	Meter   *meter.Meter
	Logger  *slog.Logger
	// Node is nil on a box that runs alone.
	Node *cluster.Node
	// Descriptors is how many are for connections, and Memory is memory.limit.bytes.
	Descriptors int
	Memory      int64
}

// Server serves Kafka clients.
type Server struct {
	Options
	broker    *api.Broker
	listeners []listener
	memory    *memory
	door      door

	running  context.Context
	stop     context.CancelFunc
	starting sync.Mutex // orders the start of a handler with the end of running
	handlers sync.WaitGroup
}

// New returns a server that has no listeners yet.
func New(options Options) *Server {
	queued := options.Store.Settings().Limits.RequestMemory
	if queued < 1 {
		queued = options.Memory / 4
	}
	s := &Server{
		Options: options,
		broker:  api.NewBroker(options.Store, options.Node, options.Uplinks, options.Guard, options.Meter, options.Logger, options.Memory),
		memory:  newMemory(int(queued)),
		door: door{
			descriptors: options.Descriptors, memory: options.Memory,
			connections: make(map[*connection]struct{}), byAddress: make(map[netip.Addr]int),
		},
	}
	s.running, s.stop = context.WithCancel(context.Background())
	return s
}

// Serve runs until ctx ends, and then until the requests that have arrived are answered.
func (s *Server) Serve(ctx context.Context) error {
	var acceptors sync.WaitGroup
	for _, l := range s.listeners {
		acceptors.Go(func() { s.accept(l) })
	}
	<-ctx.Done()
	err := s.closeListeners()
	acceptors.Wait()
	s.starting.Lock()
	s.stop()
	s.starting.Unlock()

	s.door.each((*connection).beginDrain)
	ended := make(chan struct{})
	go func() {
		s.handlers.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(shutdownLimit):
		// Those that hang with a disk cannot be made to end, and are left behind.
		s.door.each((*connection).abort)
	}
	return err
}

// ServeLocal takes over a connection that the local socket has admitted, whose peer may do anything. It does not block.
func (s *Server) ServeLocal(conn *net.UnixConn, user string) {
	s.starting.Lock()
	defer s.starting.Unlock()
	c, err := newConnection(s, conn, netip.AddrPort{})
	if err != nil || s.running.Err() != nil {
		_ = conn.Close() // the client says that it was cut off
		return
	}
	s.door.enterFreely(c)
	s.start(c, "local", func() (api.Client, error) {
		port := int32(max(s.Store.Settings().Listeners[0].Port, 1))
		return api.Client{Advertised: api.Endpoint{Host: "localhost", Port: port}, Caller: new(s.Guard.Local(user))}, nil
	})
}

// DialLocal is ServeLocal for a caller within the process.
func (s *Server) DialLocal(user string) (net.Conn, error) {
	near, far, err := relay.Pair()
	if err != nil {
		return nil, err
	}
	s.ServeLocal(far, user)
	return near, nil
}

// ServeRelayed is ServeLocal for one who is local to another box of the cluster. That box has shown the secret, and could
// change any ACL in any case.
func (s *Server) ServeRelayed(conn net.Conn) {
	local, err := s.DialLocal("box=" + addressOf(conn.RemoteAddr()).Addr().String())
	if err != nil {
		s.Logger.Warn("cannot serve another box's local caller", "error", err)
		_ = conn.Close() // nothing was written
		return
	}
	relay.Join(conn, local)
}

func (s *Server) start(c *connection, listener string, greet func() (api.Client, error)) {
	c.peer = s.Meter.Connect(c.address, listener)
	s.handlers.Add(1)
	go c.serve(greet)
}

// Connections is how many clients are connected.
func (s *Server) Connections() int { return s.door.count() }

// Pulse returns once it has passed through the locks that every connection needs.
func (s *Server) Pulse() {
	s.Connections()
	s.Meter.Totals()
	s.memory.inUse()
}
