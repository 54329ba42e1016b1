package web

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// ServiceSocket is where the systemd unit has the broker listen.
	ServiceSocket = "/run/kedge/admin.sock"

	// maxSocketPath is the room in a sockaddr_un.
	maxSocketPath = 107
	// maxGroups is how many supplementary groups a peer may have and still be admitted by one.
	maxGroups = 1024
	// refusalPatience bounds how long a stranger can keep others waiting.
	refusalPatience = 10 * time.Millisecond
	refusal         = "HTTP/1.1 403 Forbidden\r\nConnection: close\r\n\r\nonly root, the broker's user and its group may do this\n"
)

// SocketForPort names the socket of a broker that was given none. It is abstract, so it needs no disk, leaves nothing
// behind, and like the port belongs to the network namespace.
func SocketForPort(port int) string { return fmt.Sprintf("@kedge/%d", port) }

func listen(socket string) (*net.UnixListener, error) {
	if len(socket) > maxSocketPath {
		return nil, fmt.Errorf("the socket's name %q is longer than %d bytes", socket, maxSocketPath)
	}
	address := &net.UnixAddr{Net: "unix", Name: socket}
	if strings.HasPrefix(socket, "@") {
		return net.ListenUnix("unix", address)
	}
	if err := removeAbandoned(socket); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, err
	}
	// Connecting takes leave to write, which the umask may have denied the group.
	if err := os.Chmod(socket, 0o660); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// removeAbandoned removes the socket that a killed broker left, and nothing else.
func removeAbandoned(socket string) error {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			return conn.Close()
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			return os.Remove(socket)
		}
	}
	return nil
}

type peerKey struct{}

// credentials are a process's as the kernel saw them when it connected.
type credentials struct {
	user   uint32
	groups []uint32
}

func (c credentials) mayAdminister(brokerUser, brokerGroup uint32) bool {
	return c.user == 0 || c.user == brokerUser || slices.Contains(c.groups, brokerGroup)
}

// A gate turns strangers away as it accepts them, since any user can connect to an abstract socket and must not be
// able to hold the broker's descriptors.
type gate struct{ *net.UnixListener }

type admitted struct {
	*net.UnixConn
	peer credentials
}

func (g gate) Accept() (net.Conn, error) {
	for {
		conn, err := g.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if peer, err := credentialsOf(conn); err == nil && peer.mayAdminister(uint32(os.Geteuid()), uint32(os.Getegid())) {
			return admitted{conn, peer}, nil
		}
		// A client takes an answer that comes before its request for an error of the connection.
		_ = conn.SetDeadline(time.Now().Add(refusalPatience))
		_, _ = conn.Read(make([]byte, maxRequestBytes))
		_, _ = io.WriteString(conn, refusal)
		_ = conn.Close()
	}
}

func credentialsOf(conn *net.UnixConn) (peer credentials, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer, err
	}
	controlErr := raw.Control(func(fd uintptr) {
		var ids *unix.Ucred
		if ids, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			peer = credentials{user: ids.Uid, groups: append(supplementaryGroups(fd), ids.Gid)}
		}
	})
	return peer, errors.Join(controlErr, err)
}

// supplementaryGroups is empty if the kernel does not tell them, which admits nobody.
func supplementaryGroups(fd uintptr) []uint32 {
	const groupSize = 4
	groups, size := make([]uint32, maxGroups), uint32(maxGroups*groupSize)
	if _, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_PEERGROUPS,
		uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0); errno != 0 {
		return nil
	}
	return groups[:size/groupSize]
}
