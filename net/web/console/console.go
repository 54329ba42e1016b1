// Package console is the read-only web console: the pages' files, and the JSON that they load. It shows each viewer what the
// ACLs allow, and leaves it to its caller to say who that is. Requests may be concurrent.
package console

import (
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/net/auth"
	"kedge/net/web/monitor"
	"kedge/store"
)

//go:embed assets
var assets embed.FS

// Options are what the console shows.
type Options struct {
	Store            *store.Store
	Monitor          *monitor.Monitor
	Logger           *slog.Logger
	Machine, Version string
	// Admit says who sent a request, or else answers it and returns false.
	Admit func(http.ResponseWriter, *http.Request) (Viewer, bool)
}

// Viewer is who is looking.
type Viewer struct {
	auth.Caller
	// OffersLogin says that a password would be taken, and could make a difference.
	OffersLogin bool
}

func (v Viewer) describesCluster() bool {
	return v.May(kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeCluster, auth.Cluster)
}

func (v Viewer) readsTopic(name string) bool {
	return v.May(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, name)
}

type console struct {
	Options
	started  time.Time
	browsers chan struct{} // holds a token for each read of records
}

// A view gives the data of a page.
type view func(*http.Request, Viewer) (any, error)

// A pageError is an error with its status, in words for the viewer.
type pageError struct {
	status  int
	message string
}

func (f pageError) Error() string { return f.message }

// Handler serves the console at the root.
func Handler(options Options) http.Handler {
	c := &console{options, time.Now(), make(chan struct{}, maxBrowsers)}
	views := map[string]view{
		"broker": c.broker, "topics": c.topics, "topic": c.topic, "records": c.records, "groups": c.groups, "group": c.group,
		"overview": ofCluster(c.overview), "history": ofCluster(c.history), "clients": ofCluster(c.clients), "host": ofCluster(c.host),
		"uplinks": ofCluster(c.uplinks), "cluster": ofCluster(c.cluster),
	}
	files, _ := fs.Sub(assets, "assets") // it fails only for a malformed name
	routes := http.NewServeMux()
	for name, v := range views {
		routes.Handle("GET /api/"+name, c.serve(v))
	}
	routes.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		if _, ok := c.Admit(w, r); ok {
			http.FileServerFS(files).ServeHTTP(w, r)
		}
	})
	return routes
}

func ofCluster(v view) view {
	return func(r *http.Request, viewer Viewer) (any, error) {
		if !viewer.describesCluster() {
			return nil, pageError{http.StatusForbidden, "You may not describe the cluster."}
		}
		return v(r, viewer)
	}
}

func (c *console) serve(v view) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Another site's page could not read the reply, but it could time it, and keep the disks busy.
		if from := r.Header.Get("Sec-Fetch-Site"); from == "cross-site" || from == "same-site" {
			http.Error(w, "Only the console's own pages may ask this.", http.StatusForbidden)
			return
		}
		viewer, ok := c.Admit(w, r)
		if !ok {
			return
		}
		data, err := v(r, viewer)
		if f, ok := errors.AsType[pageError](err); ok {
			http.Error(w, f.message, f.status)
		} else if err != nil {
			http.Error(w, "The store cannot answer: "+err.Error(), http.StatusServiceUnavailable)
		} else {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(data) // it fails only if the peer has gone
		}
	}
}
