// Package web is local administration: HTTP and JSON on a Unix socket, for the commands that Kafka has no request for,
// and a way in to the Kafka protocol as a super user. It has both ends.
// Each request has a goroutine of its own, and a Client may be used concurrently.
package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"time"

	"kedge/io/relay"
	"kedge/net/cluster"
	"kedge/net/meter"
	"kedge/net/uplink"
	"kedge/store"
	"kedge/store/disk"
)

const (
	maxRequestBytes = 16 << 10
	requestPatience = 10 * time.Second

	switchingProtocols = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: kafka\r\n\r\n"
)

// Admin serves the socket.
type Admin struct {
	logger *slog.Logger
	server *http.Server
}

// Broker is what the socket gives access to.
type Broker struct {
	Store   *store.Store
	Meter   *meter.Meter
	Uplinks *uplink.Uplinks
	// Node is nil on a box that runs alone.
	Node *cluster.Node
	// ServeKafka takes a connection over, for a user who may do anything.
	ServeKafka func(conn *net.UnixConn, user string)
	// DialBox does the same on the box that a client has been given an address for. It returns nil if that is this one.
	DialBox func(ctx context.Context, address string) (net.Conn, error)
}

// A target is the body of a request to change a disk.
type target struct {
	Path string  `json:"path,omitzero"`
	ID   disk.ID `json:"id,omitzero"`
}

// ListenAdmin serves a socket, which is a path or with a leading @ an abstract name, until Close.
func ListenAdmin(socket string, broker Broker, logger *slog.Logger) (*Admin, error) {
	listener, err := listen(socket)
	if err != nil {
		return nil, err
	}
	a, data := &Admin{logger: logger}, broker.Store
	routes := http.NewServeMux()
	routes.Handle("GET /disks", show(func() any { return ReportOn(data) }))
	routes.Handle("GET /clients", show(func() any { return broker.Meter.Clients() }))
	routes.HandleFunc("GET /kafka", broker.upgrade)
	routes.Handle("POST /disks/add", a.change(func(t target) error {
		if !filepath.IsAbs(t.Path) {
			return fmt.Errorf("%q is not an absolute path", t.Path)
		}
		return data.AddDisk(t.Path)
	}))
	routes.Handle("POST /disks/drain", a.change(func(t target) error { return data.DrainDisk(t.ID) }))
	routes.Handle("POST /disks/retire", a.change(func(t target) error { return data.RetireDisk(t.ID) }))
	a.routeCluster(routes, broker)
	a.routeUplinks(routes, broker.Uplinks)
	a.server = &http.Server{
		Handler:        http.MaxBytesHandler(routes, maxRequestBytes),
		ReadTimeout:    requestPatience,
		MaxHeaderBytes: maxRequestBytes,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, peerKey{}, conn.(admitted).peer)
		},
	}
	go func() { // ends with Close
		if err := a.server.Serve(gate{listener}); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("local commands can no longer reach this broker", "error", err)
		}
	}()
	logger.Info("taking commands", "socket", socket)
	return a, nil
}

// upgrade turns a connection over to the Kafka protocol, of this box or of another.
func (b Broker) upgrade(w http.ResponseWriter, r *http.Request) {
	other, err := b.DialBox(r.Context(), r.URL.Query().Get("address"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		if other != nil {
			_ = other.Close() // nothing was written
		}
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	// If this fails, so does the first read.
	_, _ = io.WriteString(conn, switchingProtocols)
	if peer := conn.(admitted); other == nil {
		b.ServeKafka(peer.UnixConn, fmt.Sprint("uid=", peer.peer.user))
	} else {
		relay.Join(peer.UnixConn, other)
	}
}

// Close does not wait for a command under way, which may hang with a disk.
func (a *Admin) Close() {
	if err := a.server.Close(); err != nil {
		a.logger.Warn("cannot close the socket for commands", "error", err)
	}
}

func show(value func() any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value()) // it fails only if the peer has gone
	}
}

// LogValue implements slog.LogValuer.
func (t target) LogValue() slog.Value { return slog.StringValue(cmp.Or(t.Path, t.ID.String())) }

func (a *Admin) change(do func(target) error) http.HandlerFunc {
	return command(a, "disk", func(_ context.Context, t target) error { return do(t) })
}

// command logs who gave it, with its body under the name subject.
func command[Body any](a *Admin, subject string, do func(context.Context, Body) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		err := do(r.Context(), body)
		logger := a.logger.With("command", r.URL.Path, subject, body, "uid", r.Context().Value(peerKey{}).(credentials).user)
		if err != nil {
			logger.Info("refused a command", "error", err)
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		logger.Info("carried out a command")
	}
}
