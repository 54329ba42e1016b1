// Package site is http.listener: it admits peers, and routes them to the health checks, the metrics and the console.
// Each request has a goroutine of its own.
package site

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"kedge/net/auth"
	"kedge/net/cluster"
	"kedge/net/meter"
	"kedge/net/uplink"
	"kedge/net/web"
	"kedge/net/web/console"
	"kedge/net/web/metrics"
	"kedge/net/web/monitor"
	"kedge/store"
	"kedge/sysctl"
)

const (
	// Browsers send the cookies of every other port on the host.
	maxHeaderBytes  = 16 << 10
	requestPatience = 10 * time.Second
	replyPatience   = 30 * time.Second
	idlePatience    = 2 * time.Minute
	listenInterval  = 5 * time.Second

	securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// The reasons for which an HTTP peer is turned away.
var (
	untrusted     = meter.Reason{Name: "http_untrusted", Fix: "add its network to trusted.networks"}
	crowded       = meter.Reason{Name: "http_too_many_connections", Fix: "see why it opens so many"}
	strangeHost   = meter.Reason{Name: "http_host", Fix: "if that is a name of this machine, add it to http.host.names"}
	consoleClosed = meter.Reason{Name: "console_closed", Fix: "tunnel to the port with ssh -L, or add the network to http.console.networks"}
	inTheClear    = meter.Reason{Name: "console_needs_https", Fix: "tunnel to the port with ssh -L, or begin http.listener with https://"}
	badLogin      = meter.Reason{Name: "console_login", Fix: "check the user and password; `kedge user set` sets one"}
)

// Broker is what the site shows.
type Broker struct {
	Store        *store.Store
	Node         *cluster.Node // nil on a box that runs alone
	Guard        *auth.Guard
	Meter        *meter.Meter
	Uplinks      *uplink.Uplinks
	HostFindings func() []sysctl.Finding
	Logger       *slog.Logger
	Version      string
}

type site struct {
	Broker
	machine string
}

// Serve does not block, and returns what stops it without waiting for the requests under way. Once running ends, the
// broker is no longer called ready.
func Serve(running context.Context, broker Broker) (stop func()) {
	machine, _ := os.Hostname() // without one, the other names still do
	s := &site{broker, machine}
	ctx, cancel := context.WithCancel(context.WithoutCancel(running))
	m := &monitor.Monitor{Store: s.Store, Node: s.Node, Meter: s.Meter, Uplinks: s.Uplinks, HostFindings: s.HostFindings}
	m.Start(ctx)
	server := &http.Server{
		Handler: s.routes(running, m), MaxHeaderBytes: maxHeaderBytes, ErrorLog: log.New(failureLog{s.Logger}, "", 0),
		ReadTimeout: requestPatience, WriteTimeout: replyPatience, IdleTimeout: idlePatience,
	}
	go func() {
		if listener := s.listen(ctx); listener != nil {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				s.Logger.Error("metrics and the console are no longer served", "error", err)
			}
		}
	}()
	return func() {
		cancel()
		_ = server.Close() // nothing is lost with a listener
	}
}

// listen keeps trying, since the port may be freed and the address may come with the network. It returns nil if ctx ends.
func (s *site) listen(ctx context.Context) net.Listener {
	settings := s.Store.Settings().HTTP
	listener, err := net.Listen("tcp", settings.Address)
	if err != nil {
		s.Logger.Warn("cannot serve http.listener yet; clients are served all the same", "error", err)
	}
	for ; err != nil; listener, err = net.Listen("tcp", settings.Address) {
		select {
		case <-time.After(listenInterval):
		case <-ctx.Done():
			return nil
		}
	}
	scheme := "http://"
	listener = &gate{Listener: listener, trusts: s.Guard.Trusts, refuse: s.Meter.Refuse, open: make(map[netip.Addr]int)}
	if settings.TLS {
		scheme, listener = "https://", tls.NewListener(listener, &tls.Config{GetConfigForClient: s.tlsConfig})
		if _, err := s.tlsConfig(nil); err != nil {
			s.Logger.Warn("http.listener is https, and answers nobody until it has a certificate", "error", err)
		}
	}
	s.Logger.Info("serving metrics and the console", "url", scheme+listener.Addr().String())
	return listener
}

func (s *site) routes(running context.Context, m *monitor.Monitor) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { s.readiness(running, w) })
	routes.Handle("GET /metrics", s.checkHost(metrics.Handler(m, s.scraper, s.Version, s.Logger)))
	routes.Handle("GET /login", s.checkHost(http.HandlerFunc(s.login)))
	routes.Handle("GET /", s.checkHost(console.Handler(console.Options{
		Store: s.Store, Monitor: m, Logger: s.Logger, Machine: s.machine, Version: s.Version, Admit: s.admit,
	})))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", securityPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		// Trust can be withdrawn while a connection lasts.
		if !s.Guard.Trusts(peerOf(r.RemoteAddr)) {
			header.Set("Connection", "close")
			s.refuse(w, r, http.StatusForbidden, errUntrusted)
			return
		}
		routes.ServeHTTP(w, r)
	})
}

// readiness asks no disk. One that works is enough, since the broker goes on without the others.
func (s *site) readiness(running context.Context, w http.ResponseWriter) {
	works := func(d store.DiskStatus) bool { return d.Online != nil && d.Online.Stalled() == 0 }
	switch {
	case running.Err() != nil:
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case !slices.ContainsFunc(s.Store.Glance(), works):
		http.Error(w, "no disk works", http.StatusServiceUnavailable)
	case !s.Store.InTouch():
		http.Error(w, web.ReportOnCluster(s.Store, s.Node).WhyIdle().What, http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ready\n")
	}
}

// refuse tells both the peer and the operator why, and what to do.
func (s *site) refuse(w http.ResponseWriter, r *http.Request, status int, refusal meter.Refusal) {
	s.Meter.Refuse(peerOf(r.RemoteAddr), refusal)
	http.Error(w, "Refused: "+refusal.Detail+".\nFix: "+refusal.Fix+".", status)
}

// failureLog gives net/http's complaints one message, by which their rate is limited.
type failureLog struct{ logger *slog.Logger }

func (l failureLog) Write(line []byte) (int, error) {
	l.logger.Warn("an HTTP connection failed", "error", strings.TrimSpace(string(line)))
	return len(line), nil
}
