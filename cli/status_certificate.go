package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"kedge/config"
)

// renewalNotice is how long before its end a certificate is worth a warning.
const renewalNotice = 30 * 24 * time.Hour

// examineCertificate is needed because the local socket works whatever has become of TLS.
func (e *examination) examineCertificate() {
	security := e.box.settings.Security
	file := security.CertificateFile
	if file == "" {
		return
	}
	pair, err := loadCertificate(file, cmp.Or(security.KeyFile, file))
	switch {
	case errors.Is(err, fs.ErrPermission):
		e.warn("certificate", fmt.Sprintf("the certificate was not looked at: %v", err), "run this as root")
	case err != nil:
		e.fault("certificate", fmt.Sprintf("the broker cannot start with the certificate %s: %v", file, err), "put the chain and its key there in PEM form, or use kedge cert broker")
	default:
		e.judgeCertificate(file, pair.Leaf, time.Now())
		e.judgeCertifiedHosts(file, pair.Leaf, e.box.settings)
	}
}

// judgeCertifiedHosts finds a certificate that was copied from another box.
func (s *status) judgeCertifiedHosts(file string, leaf *x509.Certificate, settings *config.Broker) {
	for i, l := range settings.Listeners {
		if host := toldHost(settings, i); host != "" && settings.Protocol(l).TLS && leaf.VerifyHostname(host) != nil {
			s.warn("certificate", fmt.Sprintf("the certificate %s is not for %s, where clients are sent, so most refuse it", file, host),
				"run kedge cert broker, or get one for that name from your own authority")
		}
	}
}

func (s *status) judgeCertificate(file string, leaf *x509.Certificate, now time.Time) {
	const renew = "replace the file, which the broker notices by itself"
	day := func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	switch {
	case now.After(leaf.NotAfter):
		s.fault("certificate", fmt.Sprintf("the certificate %s expired on %s, so clients refuse it", file, day(leaf.NotAfter)), renew+"; or correct this box's clock")
	case now.Before(leaf.NotBefore):
		s.warn("certificate", fmt.Sprintf("the certificate %s is not valid until %s", file, day(leaf.NotBefore)), "correct this box's clock, and see that its clients' are right")
	case now.Add(renewalNotice).After(leaf.NotAfter):
		s.warn("certificate", fmt.Sprintf("the certificate %s expires on %s", file, day(leaf.NotAfter)), renew)
	}
}
