package site

import (
	"context"
	"crypto/tls"
	"net/http"
	"net/netip"
	"slices"

	"kedge/config"
	"kedge/net/auth"
	"kedge/net/web/console"
)

// identify says who sent a request. One who has no login, and would not be served by Kafka's listeners without one, is the
// zero Caller. The password is checked each time, so there is no session to steal, and a change takes effect at once.
func (s *site) identify(r *http.Request) (caller auth.Caller, ok bool) {
	peer := peerOf(r.RemoteAddr)
	caller = s.Guard.Anonymous(peer)
	var err error
	if user, password, given := r.BasicAuth(); given && isPrivate(r) {
		ctx, cancel := context.WithTimeout(r.Context(), requestPatience)
		defer cancel()
		caller, err = s.Guard.CheckPassword(ctx, peer, user, password)
	} else if r.TLS != nil && s.takesCertificates() {
		caller, err = s.Guard.Certified(peer, *r.TLS)
	}
	if err != nil {
		s.Meter.Refuse(peer, badLogin.Because("%v", err)) // the peer is not told whether the user exists
	}
	if err != nil || caller.IsAnonymous() && !s.Guard.ServesAnonymous(peer) {
		return auth.Caller{}, false
	}
	return caller, true
}

// scraper is served with no login, or a wrong one, so that alerts go on. It is then shown no names.
func (s *site) scraper(r *http.Request) auth.Caller {
	caller, _ := s.identify(r)
	return caller
}

// admit says who is looking at the console, or else answers the request.
func (s *site) admit(w http.ResponseWriter, r *http.Request) (viewer console.Viewer, ok bool) {
	peer, settings := peerOf(r.RemoteAddr), s.Store.Settings()
	if !peer.IsLoopback() && !slices.ContainsFunc(settings.HTTP.ConsoleNetworks, func(p netip.Prefix) bool { return p.Contains(peer) }) {
		s.refuse(w, r, http.StatusForbidden, consoleClosed.Because("the console is not open to this address"))
		return viewer, false
	}
	if viewer.Caller, ok = s.identify(r); !ok {
		s.askForLogin(w, r)
	}
	viewer.OffersLogin = settings.Security.ACLs && isPrivate(r)
	return viewer, ok
}

// login is for a viewer who is served without one, but wants to see more.
func (s *site) login(w http.ResponseWriter, r *http.Request) {
	switch viewer, ok := s.admit(w, r); {
	case ok && viewer.IsAnonymous():
		s.askForLogin(w, r)
	case ok:
		w.Header().Set("Location", "./") // relative, so that it holds behind a proxy
		w.WriteHeader(http.StatusSeeOther)
	}
}

func (s *site) askForLogin(w http.ResponseWriter, r *http.Request) {
	if !isPrivate(r) {
		s.refuse(w, r, http.StatusForbidden, inTheClear.Because("the console needs a login, and takes no password in the clear"))
		return
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="Kedge", charset="UTF-8"`)
	http.Error(w, "Log in as one of the broker's users.", http.StatusUnauthorized)
}

// isPrivate reports whether a password would be hidden from the network.
func isPrivate(r *http.Request) bool { return r.TLS != nil || peerOf(r.RemoteAddr).IsLoopback() }

// takesCertificates reports whether a certificate alone is a login on some Kafka listener. With SASL it is not.
func (s *site) takesCertificates() bool {
	settings := s.Store.Settings()
	return slices.ContainsFunc(settings.Listeners, func(l config.Listener) bool {
		protocol := settings.Protocol(l)
		return !protocol.SASL && s.Guard.CanLogIn(protocol)
	})
}

// tlsConfig never insists on a client's certificate, since Prometheus and a viewer with a password need none.
func (s *site) tlsConfig(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	c, err := s.Guard.TLSConfig(s.takesCertificates()).GetConfigForClient(hello)
	if err == nil && c.ClientAuth == tls.RequireAndVerifyClientCert {
		c.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return c, err
}
