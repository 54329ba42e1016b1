package sendfile

import (
	"cmp"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// Input is the reading side of a connection, which heeds its read deadline. It is for one goroutine at a time.
type Input struct {
	conn syscall.RawConn

	// The call in progress lives here, and its step is bound once, so that a read allocates nothing.
	step     func(fd uintptr) bool
	buffer   []byte
	flags    int
	n        int
	err      error
	peeked   [1]byte
	expected int
}

// NewInput wraps a connection.
func NewInput(stream Conn) (*Input, error) {
	conn, err := stream.SyscallConn()
	in := &Input{conn: conn}
	in.step = in.receive
	return in, err
}

// Read is net.Conn's, at less cost.
func (in *Input) Read(buffer []byte) (int, error) { return in.run(buffer, 0) }

// Await returns when there is something to read, or with the error that Read would have.
func (in *Input) Await() error {
	_, err := in.run(in.peeked[:], unix.MSG_PEEK)
	return err
}

// HungUp reports whether the peer has closed its side, or is gone, even if there is still input. Any goroutine may call it.
func (in *Input) HungUp() (gone bool) {
	err := in.conn.Control(func(fd uintptr) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0) // a failure shows nothing
		gone = ready > 0
	})
	return gone || err != nil
}

func (in *Input) run(buffer []byte, flags int) (int, error) {
	in.buffer, in.flags, in.n, in.err = buffer, flags, 0, nil
	err := in.conn.Read(in.step)
	in.buffer = nil
	if err = cmp.Or(err, os.NewSyscallError("recv", in.err)); err == nil && in.n == 0 {
		err = io.EOF
	}
	return in.n, err
}

// receive reports whether the call is over; if not, it runs again when the socket has input.
func (in *Input) receive(fd uintptr) bool {
	in.n, in.err = transfer(unix.SYS_RECVFROM, int(fd), in.buffer, in.flags)
	if in.expected > 0 && in.empty() && pollBriefly(int(fd), in.expected) {
		in.n, in.err = transfer(unix.SYS_RECVFROM, int(fd), in.buffer, in.flags)
	}
	in.expected = 0
	return !in.empty()
}

func (in *Input) empty() bool {
	return in.err == unix.EAGAIN //nolint:errorlint // it is a bare errno, on the path of every request
}

// ExpectSoon has the next read, if it finds nothing, wait a moment for so many bytes on a thread of its own. Go looks for
// input only when a thread has nothing to do, which leaves one bulk client waiting while the threads serve others.
func (in *Input) ExpectSoon(bytes int) { in.expected = bytes }

// Each poller takes a thread, so there are few.
const (
	maxPollers = 4
	pollMillis = 10
)

var pollers atomic.Int32

// pollBriefly reports whether it waited. After any failure, Go's own wait takes over.
func pollBriefly(fd, bytes int) (waited bool) {
	defer pollers.Add(-1)
	if pollers.Add(1) > maxPollers {
		return false
	}
	if bytes > 1 && unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) == nil {
		defer func() { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, 1) }() // what could be set can be reset
	}
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, pollMillis)
	return true
}
