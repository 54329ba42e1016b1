package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/netip"
	"time"

	"kedge/config"
	"kedge/net/api"
	"kedge/net/meter"
)

// greet shakes hands if the listener has TLS, and says what is known of the client.
func (c *connection) greet(l listener, trusted bool) (client api.Client, err error) {
	guard := c.server.Guard
	var state tls.ConnectionState
	if l.protocol.TLS {
		if state, err = c.secure(guard.TLSConfig(!l.protocol.SASL)); err != nil {
			return client, err
		}
	}
	client.Advertised = advertised(c.server.Store.Settings(), l.index, state.ServerName, addressOf(c.stream.LocalAddr()))
	if client.Listener = l.name; l.protocol.SASL {
		return client, nil
	}
	caller, err := guard.Certified(c.address.Addr(), state)
	if err != nil {
		return client, meter.BadTLS.Because("%v", err)
	} else if caller.IsAnonymous() && !trusted {
		return client, errUntrusted
	}
	client.Caller = &caller
	return client, nil
}

func (c *connection) secure(config *tls.Config) (state tls.ConnectionState, _ error) {
	secured := newTLSOutput(c.stream, c.writer.socket, config)
	if err := errors.Join(c.expectInput(time.Until(c.loginBy), false), c.stream.SetWriteDeadline(c.loginBy)); err != nil {
		return state, err
	}
	err := secured.handshake()
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return state, meter.WrongProtocol.Because("it speaks %s, and this listener needs TLS", cmp.Or(otherProtocol(header.RecordHeader[:]), "in the clear"))
	} else if isHangUp(err) {
		return state, err
	} else if err != nil {
		return state, meter.BadTLS.Because("the TLS handshake failed: %v", err)
	}
	c.input, c.writer.output = secured.conn, secured
	return secured.conn.ConnectionState(), c.stream.SetWriteDeadline(time.Time{})
}

// advertised is the address that a client should keep using. Unless the operator has said otherwise that is the one it
// reached us on, which stays right with DHCP and with several networks.
func advertised(settings *config.Broker, listener int, askedFor string, local netip.AddrPort) api.Endpoint {
	if configured, ok := settings.Advertised(listener); ok {
		return api.Endpoint{Host: configured.Host, Port: int32(configured.Port)}
	}
	name := settings.Listeners[listener].Host
	if _, err := netip.ParseAddr(name); err == nil {
		name = ""
	}
	const maxHostName = 253
	return api.Endpoint{Host: cmp.Or(name, askedFor[:min(len(askedFor), maxHostName)], local.Addr().WithZone("").String()), Port: int32(local.Port())}
}
