package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/net/web"
)

const (
	ownClientID    = "kedge"
	defaultBroker  = "127.0.0.1:9092"
	defaultTimeout = 10 * time.Second
	// metadataMinAge is how stale an answer about a topic may be, and so how soon a client finds a broker that is back.
	metadataMinAge = 100 * time.Millisecond
)

// connectFlags say which broker a command speaks the Kafka protocol to, and as whom.
type connectFlags struct {
	brokers []string
	socket  string
	timeout time.Duration
	tls     tlsFlags
	login   loginFlags
	// These stand in for the defaults, if the broker's settings are known.
	usualSocket, usualAddress string
}

// bind gives the flags to a command and its subcommands.
func (f *connectFlags) bind(command *cobra.Command) { f.bindWith(command, defaultTimeout) }

func (f *connectFlags) bindWith(command *cobra.Command, timeout time.Duration) {
	flags := command.PersistentFlags()
	flags.StringSliceVarP(&f.brokers, "brokers", "b", nil, "connect to `HOST:PORT`, or to one of a list (default: the local socket, else "+defaultBroker+")")
	flags.Var((*filledString)(&f.socket), "socket", "connect to the broker on this box by this Unix `SOCKET`, as its log names it")
	flags.DurationVar(&f.timeout, "timeout", timeout, "give up on a broker that does not answer for this long")
	f.tls.bind(command)
	f.login.bind(command)
}

// A filledString is a flag that may be left out but not left empty, so that a script's unset variable cannot turn a
// command on the wrong broker.
type filledString string

func (s *filledString) Type() string   { return "string" }
func (s *filledString) String() string { return string(*s) }

func (s *filledString) Set(text string) error {
	if *s = filledString(text); text == "" {
		return errors.New("it is empty")
	}
	return nil
}

// A connection is a client that the broker has answered.
type connection struct {
	kafka *kgo.Client
	admin *kadm.Client
	// address is what the user would call the broker.
	address string
	flags   *connectFlags
	// local is nil unless the connection is over the broker's socket. socketErr says why not, if that was tried.
	local     *web.Client
	socketErr error
}

func (c *connection) close() { c.kafka.Close() }

// another makes a client of the same broker, for options that depend on what the broker has said.
func (c *connection) another(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.kafka.Opts(), options)...)
}

// brokerSettings are those in force on one of the brokers. There are none if the user may not see them, so they are for advice.
func (c *connection) brokerSettings(ctx context.Context) map[string]string {
	brokers, err := c.admin.ListBrokers(ctx)
	if err != nil || len(brokers) == 0 {
		return nil
	}
	described, err := c.admin.DescribeBrokerConfigs(ctx, brokers[0].NodeID)
	if err != nil || len(described) == 0 {
		return nil
	}
	return inForce(described[0].Configs)
}

func inForce(settings []kadm.Config) map[string]string {
	values := make(map[string]string)
	for _, s := range settings {
		values[s.Key] = s.MaybeValue()
	}
	return values
}

// with does some work on a connection.
func (f *connectFlags) with(ctx context.Context, work func(*connection) error) error {
	c, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	return c.explainIdleness(ctx, work(c))
}

// connect returns once the broker has answered, so that a wrong address or password is one clear error and not a
// round of retries. That error wraps a *connectError.
func (f *connectFlags) connect(ctx context.Context) (*connection, error) {
	if f.timeout < time.Second || f.timeout > 15*time.Minute {
		return nil, errors.New("--timeout takes 1s to 15m")
	}
	c := &connection{flags: f}
	route, err := c.chooseRoute(ctx)
	if err != nil {
		return nil, err
	}
	if c.kafka, err = kgo.NewClient(append(route,
		kgo.ClientID(ownClientID), kgo.SoftwareNameAndVersion("kedge", softwareVersion()), kgo.DisableClientMetrics(), kgo.MetadataMinAge(metadataMinAge),
		kgo.DialTimeout(f.timeout), kgo.RetryTimeout(f.timeout), kgo.RequestTimeoutOverhead(f.timeout),
	)...); err != nil {
		return nil, err
	}
	c.admin = kadm.NewClient(c.kafka)
	c.admin.SetTimeoutMillis(int32(f.timeout.Milliseconds()))
	if failure := c.greet(ctx); failure != nil {
		c.close()
		if errors.Is(c.socketErr, fs.ErrPermission) && !failure.absent {
			failure.fix = "run this as root, which needs no login; otherwise " + failure.fix
		}
		return nil, exitError{exitUnreachable, failure}
	}
	return c, nil
}

// softwareVersion keeps to the characters that ApiVersions allows.
func softwareVersion() string {
	return strings.NewReplacer("+", "-", "~", "-", ":", "-").Replace(version)
}

// chooseRoute takes the local socket if it can, unless a flag says that the user means to come over the network.
func (c *connection) chooseRoute(ctx context.Context) ([]kgo.Opt, error) {
	f := c.flags
	networked := f.brokers != nil || f.tls.given() || f.login.given()
	if networked && f.socket != "" {
		return nil, errors.New("--socket goes with neither --brokers, TLS nor --user")
	} else if f.brokers != nil && len(f.brokers) == 0 {
		return nil, errors.New("--brokers is empty")
	}
	if !networked {
		socket := cmp.Or(f.socket, f.usualSocket, defaultSocket())
		local := web.NewClient(socket)
		limited, cancel := context.WithTimeout(ctx, f.timeout)
		defer cancel()
		conn, err := local.DialKafka(limited, "", "")
		if err == nil {
			c.address, c.local = socket, local
			return []kgo.Opt{kgo.Dialer(local.DialKafka)}, conn.Close()
		} else if isTimeout(err) || f.socket != "" {
			return nil, explainSocket(socket, err, f.timeout)
		}
		c.socketErr = err
	}
	addresses := f.brokers
	if addresses == nil {
		addresses = []string{cmp.Or(f.usualAddress, defaultBroker)}
	}
	c.address = strings.Join(addresses, ",")
	return f.overNetwork(addresses)
}

func (c *connection) greet(ctx context.Context) *connectError {
	ctx, cancel := context.WithTimeout(ctx, c.flags.timeout)
	defer cancel()
	if err := c.kafka.Ping(ctx); err != nil {
		return c.flags.explain(c.address, err)
	}
	brokers, err := c.admin.ListBrokers(ctx)
	if err != nil {
		return c.flags.explain(c.address, err)
	} else if len(brokers) != 1 {
		return nil // one of a cluster may be down
	}
	return c.reach(ctx, brokers[0])
}

// reach tries the address that a broker advertises, where a client sends all but its first request.
func (c *connection) reach(ctx context.Context, broker kgo.BrokerMetadata) *connectError {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	_, err := c.kafka.Broker(int(broker.NodeID)).Request(ctx, request)
	if err == nil {
		return nil
	}
	address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	failure := c.flags.explain(fmt.Sprintf("%s, which %s gives as the address of broker %d", address, c.address, broker.NodeID), err)
	failure.fix, failure.absent = "see that its advertised.listeners is an address at which clients can reach it", false
	return failure
}

func (f *connectFlags) overNetwork(addresses []string) ([]kgo.Opt, error) {
	var seeds []string
	for _, address := range addresses {
		address = strings.TrimSpace(address)
		if _, _, err := net.SplitHostPort(address); address == "" || err != nil && strings.Contains(address, "/") {
			return nil, fmt.Errorf("--brokers takes HOST or HOST:PORT, not %q", address)
		}
		seeds = append(seeds, address)
	}
	options := []kgo.Opt{kgo.SeedBrokers(seeds...)}
	if f.tls.given() {
		config, err := f.tls.config()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.DialTLSConfig(config))
	}
	if f.login.given() {
		mechanism, err := f.login.sasl()
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return options, nil
}
