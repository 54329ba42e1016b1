package config

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const plaintext = "PLAINTEXT"

var listenerName = regexp.MustCompile(`^[0-9A-Za-z_-]{1,64}$`)

// Protocol is how a listener protects its connections.
type Protocol struct{ TLS, SASL bool }

var protocols = map[string]Protocol{
	plaintext: {}, "SSL": {TLS: true}, "SASL_PLAINTEXT": {SASL: true}, "SASL_SSL": {TLS: true, SASL: true},
}

// String is the protocol's name in Kafka.
func (p Protocol) String() string {
	for name, known := range protocols {
		if known == p {
			return name
		}
	}
	panic("config: a protocol has no name")
}

// Listener is an entry of listeners or advertised.listeners.
type Listener struct {
	Name string
	Host string // a name or an IP address; empty for every interface
	Port int
}

// Address returns HOST:PORT, as net.Listen takes it.
func (l Listener) Address() string {
	return net.JoinHostPort(l.Host, strconv.Itoa(l.Port))
}

// Protocol returns a listener's protocol.
func (b *Broker) Protocol(l Listener) Protocol {
	protocol, _ := b.Security.protocolOf(l.Name)
	return protocol
}

func (s *Security) protocolOf(name string) (Protocol, bool) {
	protocol, ok := s.protocols[name]
	if !ok {
		protocol, ok = protocols[name]
	}
	return protocol, ok
}

// Advertised returns the advertised.listeners entry for the i-th listener, if it has one. Entries go with the listeners
// of their name: one for all of them, or one for each in order.
func (b *Broker) Advertised(i int) (Listener, bool) {
	name := b.Listeners[i].Name
	entries := named(b.AdvertisedListeners, name)
	if len(entries) == 0 {
		return Listener{}, false
	}
	return entries[min(len(named(b.Listeners[:i], name)), len(entries)-1)], true
}

func named(listeners []Listener, name string) []Listener {
	return slices.DeleteFunc(slices.Clone(listeners), func(l Listener) bool { return l.Name != name })
}

// resolveListeners drops the listeners of Kafka's controller, and checks the rest against the other settings.
func (b *Broker) resolveListeners() error {
	forController := func(l Listener) bool { return slices.Contains(b.Security.controllerListeners, l.Name) }
	b.Listeners = slices.DeleteFunc(b.Listeners, forController)
	b.AdvertisedListeners = slices.DeleteFunc(b.AdvertisedListeners, forController)
	if len(b.Listeners) == 0 {
		return fmt.Errorf("%w listeners: all are in controller.listener.names, which leaves none for clients", ErrInvalid)
	}
	for _, l := range b.Listeners {
		protocol, known := b.Security.protocolOf(l.Name)
		if !known {
			return fmt.Errorf("%w listeners: %s is not PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, and listener.security.protocol.map does not have it", ErrInvalid, l.Name)
		}
		if protocol.TLS && b.Security.CertificateFile == "" {
			return fmt.Errorf("%w listeners: %s needs ssl.keystore.location; `kedge cert` makes a certificate", ErrInvalid, l.Name)
		}
	}
	for _, l := range b.AdvertisedListeners {
		entries, listeners := len(named(b.AdvertisedListeners, l.Name)), len(named(b.Listeners, l.Name))
		if listeners == 0 || entries > 1 && entries != listeners {
			return fmt.Errorf("%w advertised.listeners: it has %d named %s and listeners has %d; give one for all of a name, or one for each",
				ErrInvalid, entries, l.Name, listeners)
		}
	}
	return b.Security.check()
}

const listenerForms = "NAME://HOST:PORT or HOST:PORT"

func listeners(field *[]Listener) value {
	return list(listenerForms, func(items []string) (err error) {
		if len(items) == 0 {
			return errors.New("want at least one address")
		}
		*field, err = parseListeners(items)
		return err
	})
}

func advertisedListeners(field *[]Listener) value {
	return list(listenerForms, func(items []string) (err error) {
		if *field, err = parseListeners(items); err != nil {
			return err
		}
		for _, l := range *field {
			if l.Host == "" || net.ParseIP(l.Host).IsUnspecified() || l.Port == 0 {
				return fmt.Errorf("a client cannot connect to %q: give a host and port that it can reach", l.Address())
			}
		}
		return nil
	})
}

func parseListeners(items []string) ([]Listener, error) {
	var parsed []Listener
	for _, item := range items {
		name, address, ok := strings.Cut(item, "://")
		if !ok {
			name, address = plaintext, item
		}
		if !listenerName.MatchString(name) {
			return nil, fmt.Errorf("%q is not a listener's name: use letters, digits, '_' and '-'", name)
		}
		host, port, err := parseAddress(address)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, Listener{Name: strings.ToUpper(name), Host: host, Port: port})
	}
	return parsed, nil
}

func protocolMap(field *map[string]Protocol) value {
	return list("NAME:PROTOCOL", func(items []string) error {
		*field = make(map[string]Protocol)
		for _, item := range items {
			name, protocolName, _ := strings.Cut(strings.ToUpper(item), ":")
			name = strings.TrimSpace(name)
			protocol, known := protocols[strings.TrimSpace(protocolName)]
			if !known || !listenerName.MatchString(name) {
				return fmt.Errorf("%q is not a name, a colon, and PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL", item)
			}
			if _, again := (*field)[name]; again {
				return fmt.Errorf("%s is listed twice", name)
			}
			(*field)[name] = protocol
		}
		return nil
	})
}
