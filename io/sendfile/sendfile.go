// Package sendfile uses a socket in the ways that net.Conn cannot: sending from a file at an explicit offset, with a
// promise of more, and without waiting; and waiting for input with no buffer. A Socket, or an Input, is for one goroutine
// at a time.
package sendfile

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Source is a file to send from.
type Source interface {
	// Descriptor lends the file's descriptor to a system call.
	Descriptor(call func(fd int) error) error
}

// Conn is a TCP or Unix connection.
type Conn interface {
	net.Conn
	syscall.Conn
	CloseWrite() error
}

// Socket is the writing side of a connection. It owns the connection's write deadline.
type Socket struct {
	stream  Conn
	conn    syscall.RawConn
	blocked func() time.Time

	// The call in progress lives here, and its step is bound once, so that a write allocates nothing.
	step     func(fd uintptr) bool
	data     []byte
	flags    int
	wait     bool
	waited   bool
	file     Source
	socket   int
	splice   func(fd int) error
	position int64
	length   int64
	err      error
}

// New wraps a connection. It calls blocked each time that a write has to wait for the peer, to learn until when.
func New(stream Conn, blocked func() (deadline time.Time)) (*Socket, error) {
	conn, err := stream.SyscallConn()
	s := &Socket{stream: stream, conn: conn, blocked: blocked}
	s.step, s.splice = s.advance, s.sendFrom
	return s, err
}

// Write sends all of data. With more set, the kernel holds it back to share a packet with what follows.
func (s *Socket) Write(data []byte, more bool) error {
	s.data, s.flags, s.length, s.wait = data, 0, 0, true
	if more {
		s.flags = unix.MSG_MORE
	}
	return s.run()
}

// TryWrite sends as much of data as the socket takes at once. Unless that is all, the next call must be Finish.
func (s *Socket) TryWrite(data []byte) (done bool, _ error) {
	s.data, s.flags, s.length, s.wait = data, 0, 0, false
	err := s.run()
	return len(s.data) == 0, err
}

// Finish sends what TryWrite could not.
func (s *Socket) Finish() error { return s.Write(s.data, false) }

// WriteFile sends a range of a file straight from the page cache. It leaves the descriptor's own offset alone, so
// readers can share it. A file that ends early gives io.ErrUnexpectedEOF.
func (s *Socket) WriteFile(file Source, position, length int64) error {
	s.data, s.file, s.position, s.length, s.wait = nil, file, position, length, true
	defer func() { s.file = nil }()
	return s.run()
}

func (s *Socket) run() error {
	s.err, s.waited = nil, false
	err := s.conn.Write(s.step)
	if err == nil && s.waited {
		err = s.stream.SetWriteDeadline(time.Time{})
	}
	return cmp.Or(s.err, err)
}

// advance reports whether the call is over; if not, it runs again when the socket has room.
func (s *Socket) advance(fd uintptr) bool {
	for len(s.data) > 0 || s.length > 0 {
		err := s.send(int(fd))
		switch {
		case err == nil, errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			if s.wait {
				s.err, s.waited = s.stream.SetWriteDeadline(s.blocked()), true
			}
			return !s.wait || s.err != nil
		default:
			s.err = os.NewSyscallError("send", err)
			return true
		}
	}
	s.data = nil
	return true
}

func (s *Socket) send(fd int) error {
	if len(s.data) > 0 {
		sent, err := transfer(unix.SYS_SENDTO, fd, s.data, s.flags|unix.MSG_NOSIGNAL)
		if err == nil {
			s.data = s.data[sent:]
		}
		return err
	}
	s.socket = fd
	return s.file.Descriptor(s.splice)
}

// transfer is send or recv on a socket that never blocks, and so need not be announced to Go's scheduler.
func transfer(call uintptr, fd int, data []byte, flags int) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), uintptr(flags), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (s *Socket) sendFrom(fd int) error {
	sent, err := unix.Sendfile(s.socket, fd, &s.position, int(s.length))
	if err != nil {
		return err
	}
	if sent == 0 {
		return io.ErrUnexpectedEOF
	}
	s.length -= int64(sent)
	return nil
}
