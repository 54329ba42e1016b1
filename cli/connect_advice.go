package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A connectError says why there is no connection, and what to try.
type connectError struct {
	address     string
	reason, fix string
	// absent says that nothing answered, as against a broker that would not serve this client.
	absent bool
}

func (e *connectError) Error() string {
	return fmt.Sprintf("cannot connect to %s: %s; %s", e.address, e.reason, e.fix)
}

func has[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

// explainSocket wraps a *connectError.
func explainSocket(socket string, err error, patience time.Duration) error {
	e := &connectError{address: socket, reason: err.Error(), fix: "run this as root"}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, fs.ErrNotExist):
		e.reason, e.fix, e.absent = "nothing listens there", "see that the broker runs, with kedge status, and that its log names this socket", true
	case isTimeout(err):
		e.reason, e.fix, e.absent = fmt.Sprintf("no answer in %v", patience), "see kedge status", true
	}
	return exitError{exitUnreachable, e}
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func (f *connectFlags) explain(address string, err error) *connectError {
	e := &connectError{address: address, reason: err.Error(), fix: "see the broker's log"}
	onNetwork, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		e.reason, e.fix, e.absent = "nothing listens there", "see that the broker runs, with kedge status on its box", true
	case has[*net.DNSError](err):
		e.reason, e.fix = "the name cannot be looked up", "check --brokers, or give an address"
	case isTimeout(err):
		e.reason, e.fix, e.absent = fmt.Sprintf("no answer in %v", f.timeout), "check the address and any firewall, or raise --timeout", true
	case onNetwork != nil && onNetwork.Op == "dial":
		e.reason, e.fix, e.absent = onNetwork.Err.Error(), "check the address and the network", true
	case has[x509.UnknownAuthorityError](err):
		e.reason, e.fix = "its certificate is from an unknown authority", "give that authority's certificate with --ca"
	case has[x509.HostnameError](err):
		e.fix = "connect by a name that the certificate has"
	case has[*tls.CertificateVerificationError](err):
		e.fix = "check the certificate, and this machine's clock"
	case onNetwork != nil && onNetwork.Op == "remote error":
		e.reason, e.fix = "it refused the handshake ("+onNetwork.Err.Error()+")", "see that --cert is a certificate that it trusts"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		e.reason, e.fix = "it refused the login", "check --user, its password and --mechanism"
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		e.reason, e.fix = "it does not offer that mechanism", "try another --mechanism"
	case errors.Is(err, kerr.IllegalSaslState):
		e.reason, e.fix = "that listener takes no logins", "leave out --user, or use another port"
	case has[*kgo.ErrFirstReadEOF](err), has[tls.RecordHeaderError](err), kgo.IsRetryableBrokerErr(err):
		e.reason = "it closed the connection"
		e.fix = fmt.Sprintf("that listener may %s%s, or this address may be outside trusted.networks; kedge clients on its box says which",
			either(f.tls.given(), "not speak TLS", "need --tls"), either(f.login.given(), "", ", it may need --user"))
	default:
		if !f.tls.given() {
			e.fix = "see that it is a Kafka listener, and whether it needs --tls"
		}
	}
	return e
}
