package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"kedge/config"
	"kedge/net/api"
	"kedge/net/meter"
)

// acceptPause is the wait after accept fails, as it does when descriptors or memory run out.
const acceptPause = 100 * time.Millisecond

var errUntrusted = meter.Untrusted.Because("it is outside trusted.networks")

// A listener is a socket for one entry of the setting.
type listener struct {
	*net.TCPListener
	index    int
	name     string
	protocol config.Protocol
}

// Listen binds every listener, unless an inherited socket has its port. Clients can connect from then on, and are
// answered once Serve is called.
func (s *Server) Listen(ctx context.Context, inherited []*net.TCPListener) error {
	settings := s.Store.Settings()
	add := func(socket *net.TCPListener, i int) {
		s.listeners = append(s.listeners, listener{socket, i, settings.Listeners[i].Name, settings.Protocol(settings.Listeners[i])})
	}
	for _, socket := range inherited {
		i, err := listenerFor(settings.Listeners, addressOf(socket.Addr()))
		if err != nil {
			return err
		}
		add(socket, i)
	}
	for i, configured := range settings.Listeners {
		if slices.ContainsFunc(s.listeners, func(l listener) bool { return l.index == i }) {
			continue
		}
		socket, err := s.bind(ctx, configured.Address())
		if err != nil {
			return errors.Join(fmt.Errorf("listeners: %w", err), s.closeListeners())
		}
		add(socket.(*net.TCPListener), i)
	}
	for _, l := range s.listeners {
		s.Logger.Info("listening", "address", l.Addr().String(), "protocol", l.protocol.String())
	}
	return nil
}

// bind takes an address even if the box does not have it yet, since its network may be late.
func (s *Server) bind(ctx context.Context, address string) (net.Listener, error) {
	var listen net.ListenConfig
	// Go turns on Multipath TCP for listeners, which no Kafka client uses.
	listen.SetMultipathTCP(false)
	socket, err := listen.Listen(ctx, "tcp", address)
	if !errors.Is(err, unix.EADDRNOTAVAIL) {
		return socket, err
	}
	s.Logger.Warn("the box does not have a listener's address; clients can connect once it does", "address", address)
	listen.Control = func(_, _ string, raw syscall.RawConn) (err error) {
		// The option holds for IPv6 too.
		controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_IP, unix.IP_FREEBIND, 1) })
		return errors.Join(controlErr, err)
	}
	return listen.Listen(ctx, "tcp", address)
}

// listenerFor never guesses, since the listener decides who is let in.
func listenerFor(configured []config.Listener, address netip.AddrPort) (int, error) {
	var onPort []int
	for i, l := range configured {
		if host, _ := netip.ParseAddr(l.Host); netip.AddrPortFrom(host, uint16(l.Port)) == address {
			return i, nil
		} else if l.Port == int(address.Port()) {
			onPort = append(onPort, i)
		}
	}
	if len(onPort) != 1 {
		return 0, fmt.Errorf("systemd passed a socket on %v, and listeners has %d entries with that port; it needs one", address, len(onPort))
	}
	return onPort[0], nil
}

func (s *Server) closeListeners() (err error) {
	for _, l := range s.listeners {
		err = errors.Join(err, l.Close())
	}
	return err
}

func (s *Server) accept(l listener) {
	for {
		socket, err := l.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			err = s.admit(socket, l)
		}
		if refusal, ok := errors.AsType[meter.Refusal](err); ok {
			s.Meter.Refuse(addressOf(socket.RemoteAddr()).Addr(), refusal)
		} else if err != nil {
			s.Logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
		if err != nil && socket != nil {
			_ = socket.Close() // nothing was written
		}
	}
}

func (s *Server) admit(socket *net.TCPConn, l listener) error {
	address := addressOf(socket.RemoteAddr())
	trusted := s.Guard.Trusts(address.Addr())
	if !trusted && !s.Guard.CanLogIn(l.protocol) {
		return errUntrusted
	}
	c, err := newConnection(s, socket, address)
	if err != nil {
		return err
	}
	if l.protocol != (config.Protocol{}) {
		c.loginBy = time.Now().Add(s.Store.Settings().Limits.LoginTime)
	}
	if err := s.door.enter(c, s.Store.Settings().Limits, l.protocol, trusted); err != nil {
		c.cancel(nil)
		return err
	}
	s.start(c, l.name, func() (api.Client, error) { return c.greet(l, trusted) })
	return nil
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap(), tcp.Port())
}
