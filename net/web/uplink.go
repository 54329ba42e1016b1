package web

import (
	"context"
	"net/http"

	"kedge/net/uplink"
)

func (a *Admin) routeUplinks(routes *http.ServeMux, uplinks *uplink.Uplinks) {
	routes.Handle("GET /uplinks", show(func() any { return uplinks.Status() }))
	routes.Handle("POST /uplinks/skip", command(a, "records", func(_ context.Context, skip uplink.Skip) error { return uplinks.Skip(skip) }))
}

// Uplinks is uplink.Uplinks.Status.
func (c *Client) Uplinks(ctx context.Context) ([]uplink.Status, error) {
	return ask[[]uplink.Status](ctx, c, "/uplinks")
}

// SkipRecords is uplink.Uplinks.Skip.
func (c *Client) SkipRecords(ctx context.Context, skip uplink.Skip) error {
	return c.change(ctx, "/uplinks/skip", skip)
}
