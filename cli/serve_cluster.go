package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"

	"kedge/config"
	"kedge/net/api"
	"kedge/net/cluster"
	"kedge/store/control"
)

// joinCluster starts d.node if the box is one of a cluster, and returns what stops it.
func (d *daemon) joinCluster(ctx context.Context) (stop func(), err error) {
	settings := d.settings.Cluster
	if !settings.Enabled() {
		return func() {}, nil
	}
	if readableByAll(settings.SecretFile) {
		return nil, fmt.Errorf("cluster.secret.file: every user of this box can read %s; %s", settings.SecretFile, fixSecret)
	}
	if d.wire, err = cluster.NewWire(settings.SecretFile, settings.SessionTimeout, d.logger); err != nil {
		return nil, err
	}
	if d.port, err = cluster.Listen(ctx, settings.Voters[d.settings.NodeID]); err != nil {
		return nil, err
	}
	closePort := func() { _ = d.port.Close() } // nothing is left to lose
	if d.node, err = cluster.Start(cluster.Options{Store: d.store, Network: d.wire, Logger: d.logger, Endpoints: endpoints(d.settings)}); err != nil {
		closePort()
		return nil, err
	}
	return func() {
		closePort()
		d.node.Close()
	}, nil
}

// dialBox connects to another box as a super user, given the address that was made up for it. For any other address it
// returns nil, since this box is meant.
func (d *daemon) dialBox(ctx context.Context, address string) (net.Conn, error) {
	node, madeUp := api.BoxAt(address)
	if !madeUp || d.node == nil || node == d.settings.NodeID {
		return nil, nil
	}
	actual := d.node.Address(node)
	if actual == "" {
		return nil, fmt.Errorf("%w: %d", control.ErrUnknownBox, node)
	}
	return d.wire.DialKafka(ctx, actual)
}

// endpoints are what every box tells clients of this one. Where no host is named, it is the one that the boxes use.
func endpoints(settings *config.Broker) map[string]control.Endpoint {
	own, _, _ := net.SplitHostPort(settings.Cluster.Voters[settings.NodeID]) // it has been checked
	byName := make(map[string]control.Endpoint)
	for i, l := range settings.Listeners {
		if advertised, ok := settings.Advertised(i); ok {
			l.Host, l.Port = advertised.Host, advertised.Port
		} else if address, _ := netip.ParseAddr(l.Host); l.Host == "" || address.IsUnspecified() {
			l.Host = own
		}
		// Of several listeners with one name, one that only this box can reach is the last choice.
		if before, taken := byName[l.Name]; !taken || net.ParseIP(before.Host).IsLoopback() {
			byName[l.Name] = control.Endpoint{Host: l.Host, Port: int32(l.Port)}
		}
	}
	return byName
}
