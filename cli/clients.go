package cli

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"kedge/net/meter"
)

func clientsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "clients",
		Short: "List who is connected, who has left and who was refused",
		Long: "List who is connected, who left lately, and who was refused, with the fix. Connections that are alike share a\n" +
			"line; --json has each. " + localOnly,
		Args: cobra.NoArgs,
	}
	s := newLocalSession(command)
	command.RunE = s.runs(func(ctx context.Context, _ []string) error {
		ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
		clients, err := s.Clients(ctx)
		if err == nil {
			s.show(clients, func() { showClients(&s.printer, clients, time.Now()) })
		}
		return err
	})
	return s.withJSON(command)
}

// A clientLine stands for the connections that differ only in their port. It has the first one's start, and the last error.
type clientLine struct {
	meter.Client
	connections int
}

func mergeAlike(clients []meter.Client) []*clientLine {
	var lines []*clientLine
	byLikeness := make(map[meter.Client]*clientLine)
	for _, c := range clients {
		likeness := meter.Client{
			Address: netip.AddrPortFrom(c.Address.Addr(), 0), Listener: c.Listener, Principal: c.Principal, ClientID: c.ClientID, Software: c.Software,
		}
		line := byLikeness[likeness]
		if line == nil {
			line = &clientLine{Client: c}
			lines, byLikeness[likeness] = append(lines, line), line
		}
		if line.connections++; c.Since.Before(line.Since) {
			line.Since = c.Since
		}
		if c.ErrorAt.After(line.ErrorAt) {
			line.LastError, line.ErrorAt = c.LastError, c.ErrorAt
		}
	}
	return lines
}

func showClients(out *printer, clients meter.Clients, now time.Time) {
	var rows [][]any
	add := func(c meter.Client, state string) {
		if c.LastError != "" {
			c.LastError += ", " + ago(c.ErrorAt, now)
		}
		row := []any{peerName(c.Address.Addr())}
		for _, text := range []string{c.Listener, c.Principal, c.ClientID, c.Software, state, c.LastError} {
			row = append(row, either(text == "", "-", text))
		}
		rows = append(rows, row)
	}
	for _, line := range mergeAlike(clients.Connected) {
		add(line.Client, fmt.Sprintf("%d open, since %s", line.connections, ago(line.Since, now)))
	}
	for _, c := range clients.Closed {
		add(c, "closed "+ago(c.Until, now))
	}
	if len(rows) == 0 {
		out.linef("No client has been served since the broker started.")
	} else {
		out.table([]string{"ADDRESS", "LISTENER", "PRINCIPAL", "CLIENT ID", "SOFTWARE", "CONNECTIONS", "LAST ERROR"}, rows)
	}
	// The newest comes last, where it stays on the screen.
	for _, r := range slices.Backward(clients.Refused) {
		out.linef("")
		out.linef("refused %s %s, last %s: %s", peerName(r.Address), either(r.Count == 1, "once", fmt.Sprint(r.Count, " times")), ago(r.Last, now), r.Detail)
		out.linef("  fix  %s", r.Fix)
	}
}

func peerName(address netip.Addr) string { return either(address.IsValid(), address.String(), "local") }

func ago(then, now time.Time) string {
	return either(now.Sub(then) < time.Second, "just now", humanize.RelTime(then, now, "ago", ""))
}
