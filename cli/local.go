package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"kedge/config"
	"kedge/net/web"
)

// A localSession is one run of a command that Kafka has no request for, and so goes by the broker's socket.
type localSession struct {
	*web.Client
	*dialogue
	socket filledString
}

// localOnly ends the help of such a command.
const localOnly = "This is for root, the broker's user and its group, on the broker's box."

// newLocalSession gives its flag to a command and its subcommands.
func newLocalSession(command *cobra.Command) *localSession {
	s := &localSession{dialogue: newDialogue(), socket: filledString(defaultSocket())}
	command.PersistentFlags().Var(&s.socket, "socket", "the broker's Unix `SOCKET`, as its log names it")
	return s
}

// defaultSocket is the service's while that runs, and otherwise that of a broker on the default port.
func defaultSocket() string {
	if _, err := os.Stat(filepath.Dir(web.ServiceSocket)); err == nil {
		return web.ServiceSocket
	}
	return web.SocketForPort(config.Default().Listeners[0].Port)
}

// runs makes a command's RunE, which does the work once the broker has answered.
func (s *localSession) runs(work func(context.Context, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		s.Client = web.NewClient(string(s.socket))
		if err := s.greet(command.Context()); err != nil {
			return err
		}
		err := work(command.Context(), args)
		return cmp.Or(err, s.err)
	}
}

// addTo makes a subcommand, which takes the arguments that use names.
func (s *localSession) addTo(parent *cobra.Command, use, short, more string, work func(context.Context, []string) error) *cobra.Command {
	child := &cobra.Command{Use: use, Short: short, Long: strings.TrimSpace(short + ". " + more), Args: cobra.ExactArgs(strings.Count(use, " ")), RunE: s.runs(work)}
	parent.AddCommand(child)
	return child
}

// greet asks what every broker answers at once, whatever its disks do.
func (s *localSession) greet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	if _, err := s.Cluster(ctx); err != nil && !errors.Is(err, web.ErrAlone) {
		return explainSocket(string(s.socket), err, defaultTimeout)
	}
	return nil
}

// listenerOn asks the kernel who listens on a Unix socket.
func listenerOn(socket string) (ids *unix.Ucred, err error) {
	conn, err := net.DialTimeout("unix", socket, time.Second)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	raw, err := conn.(*net.UnixConn).SyscallConn()
	if err != nil {
		return nil, err
	}
	controlErr := raw.Control(func(fd uintptr) { ids, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err = errors.Join(controlErr, err); err != nil {
		return nil, fmt.Errorf("find who listens on %s: %w", socket, err)
	}
	return ids, nil
}
