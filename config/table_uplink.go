package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// MaxHops is the most that a batch can count.
	MaxHops = 7
	// PositionsTopic is where, upstream, an uplink commits how far it has got.
	PositionsTopic = "kedge-uplink-positions"

	hostnameVariable = "${hostname}"
	maxUplinkName    = 64
	maxPrefix        = 200
	topicCharacters  = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
)

// Uplink is one [[uplink]] table. It holds no secret, only the names of the files that do.
type Uplink struct {
	Name           string
	Brokers        []string
	Prefix         string
	AtLeastOnce    bool
	Compression    string // as in Kafka's compression.type
	BytesPerSecond int64  // zero for no cap
	MaxHops        int32  // zero to go by the route

	Linger, Timeout, Refresh time.Duration

	TLS                              bool
	CAFile, CertificateFile, KeyFile string
	User, PasswordFile, Mechanism    string

	push, pull patterns
	given      []Given // what the table said
	origin     string
}

func (u *Uplink) settings() []setting {
	return []setting{
		{
			name: "name", value: scalar("up to 64 letters, digits, '.', '_' and '-'", func(text string) (string, bool) {
				u.Name = text
				return text, text != "" && len(text) <= maxUplinkName && fitsTopic(text)
			}),
			help: "What the uplink is called. Its positions are kept under this name, so a new name sends everything again.",
		}, {
			name: "brokers", value: list("HOST:PORT", u.setBrokers),
			help: "Where to find the upstream cluster.",
		}, {
			name: "push", value: list("regular expressions", u.push.set),
			help: "The local topics to send. An expression must match the whole name, and may hold `${hostname}`.",
		}, {
			name: "prefix", value: value{accepts: "letters, digits, '.', '_' and '-'", kind: TypeString, store: u.setPrefix},
			help: "Put before the names of the pushed topics, upstream. It may hold `${hostname}`.",
		}, {
			name: "pull", value: list("regular expressions", u.pull.set),
			help: "The upstream topics to bring down, under the same names.",
		}, {
			name: "delivery", initial: "exactly-once", value: either(&u.AtLeastOnce, "exactly-once", "at-least-once"),
			help: "How records are pushed. `at-least-once` needs no transactions upstream. Pulls are always exactly once.",
		}, {
			name: "compression.type", initial: "zstd", value: oneOf(&u.Compression, "zstd", "lz4", "snappy", "gzip", "none"),
			help: "How pushed records are compressed.",
		}, {
			name: "max.bytes.per.second", value: integer(&u.BytesPerSecond, 1024, math.MaxInt64),
			help: "The cap on this box's traffic over the link, in each direction, after compression and TLS.",
		}, {
			name: "max.hops", value: integer(&u.MaxHops, 1, MaxHops),
			help: "How many uplinks in one direction a record may have crossed once it has crossed this one. If unset, as many as cannot bring it back: see [loops](uplink.md#relays-and-loops).",
		}, {
			name: "linger.ms", initial: "1000", value: duration(&u.Linger, time.Millisecond, 0, time.Hour.Milliseconds()),
			help: "How long an uplink that has caught up gathers new records before it pushes them.",
		}, {
			name: "timeout.ms", initial: "30000", value: duration(&u.Timeout, time.Millisecond, 500, 5*time.Minute.Milliseconds()),
			help: "How long the upstream may stay silent before the link is taken for dead.",
		}, {
			name: "refresh.ms", initial: "60000", value: duration(&u.Refresh, time.Millisecond, 100, 24*time.Hour.Milliseconds()),
			help: "How often the upstream is asked for new topics to pull, and an idle link is tested.",
		}, {
			name: "tls", value: boolean(&u.TLS),
			help: "Whether to connect with TLS. If unset, it does so with any of the next four.",
		}, {
			name: "ssl.truststore.location", value: filePath(&u.CAFile),
			help: "A PEM file of the certificates to trust, in place of the system's.",
		}, {
			name: "ssl.keystore.location", value: filePath(&u.CertificateFile),
			help: "A PEM file with the certificate to show the upstream.",
		}, {
			name: "ssl.key.location", value: filePath(&u.KeyFile),
			help: "A PEM file with that certificate's key, unless it is in the same file.",
		}, {
			name: "sasl.username", value: scalar("a name", func(text string) (string, bool) {
				u.User = text
				return text, text != ""
			}),
			help: "Who to log in as.",
		}, {
			name: "sasl.password.file", value: filePath(&u.PasswordFile),
			help: "A file of one line, the password. It is read for each new connection, as the certificates are.",
		}, {
			name: "sasl.mechanism", initial: SCRAMSHA512, value: oneOf(&u.Mechanism, SCRAMSHA512, SCRAMSHA256, Plain),
			help: "How to log in.",
		},
	}
}

func fitsTopic(text string) bool { return strings.Trim(text, topicCharacters) == "" }

func (u *Uplink) setBrokers(addresses []string) error {
	for _, address := range addresses {
		if _, port, err := parseAddress(address); err != nil || port == 0 {
			return fmt.Errorf("%q is not HOST:PORT", address)
		}
	}
	u.Brokers = addresses
	return nil
}

func (u *Uplink) setPrefix(text string) (_ string, err error) {
	if u.Prefix, err = withHostname(text, func(name string) string { return name }); err != nil {
		return "", err
	}
	if len(u.Prefix) > maxPrefix || !fitsTopic(u.Prefix) {
		return "", fmt.Errorf("%q cannot begin a topic's name: want up to %d letters, digits, '.', '_' and '-', or %s", u.Prefix, maxPrefix, hostnameVariable)
	}
	return text, nil
}

func withHostname(text string, quote func(string) string) (string, error) {
	if !strings.Contains(text, hostnameVariable) {
		return text, nil
	}
	name, err := os.Hostname()
	return strings.ReplaceAll(text, hostnameVariable, quote(name)), err
}

// checkInCluster keeps a topic from going under another name upstream whenever its leader changes.
func (u *Uplink) checkInCluster() error {
	for _, g := range u.given {
		if strings.Contains(g.Value, hostnameVariable) {
			return fmt.Errorf("%s: in this [[%s]]: %w %s: the boxes of a cluster must all give the same name, so write one in place of %s",
				u.origin, uplinkKey, ErrInvalid, g.Name, hostnameVariable)
		}
	}
	return nil
}

// check applies the rules that span settings.
func (u *Uplink) check() error {
	withFiles := u.CAFile != "" || u.CertificateFile != ""
	inTheClear := slices.Contains(u.given, Given{"tls", "false", SourceBroker})
	switch {
	case u.Name == "":
		return errors.New("it needs a name")
	case len(u.Brokers) == 0:
		return errors.New("it needs brokers")
	case len(u.push)+len(u.pull) == 0:
		return errors.New("it needs push, pull or both")
	case u.KeyFile != "" && u.CertificateFile == "":
		return errors.New("ssl.key.location needs ssl.keystore.location")
	case withFiles && inTheClear:
		return errors.New("tls = false contradicts the ssl settings")
	case (u.User == "") != (u.PasswordFile == ""):
		return errors.New("sasl.username and sasl.password.file go together")
	}
	for _, p := range u.pull {
		if slices.ContainsFunc(u.push, func(other *regexp.Regexp) bool { return other.String() == p.String() }) {
			return fmt.Errorf("%q is in both push and pull, and a topic travels only one way", p)
		}
	}
	u.TLS = u.TLS || withFiles || u.User != "" && !inTheClear
	return nil
}
