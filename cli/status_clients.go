package cli

import (
	"context"
	"fmt"
	"time"

	"kedge/net/meter"
)

// refusalsMatterFor is how long a refusal stays in the status. A client that is still refused keeps renewing it.
const refusalsMatterFor = time.Hour

func (e *examination) examineClients(ctx context.Context) {
	clients, err := e.connection.local.Clients(ctx)
	if err != nil {
		e.warn("clients", fmt.Sprintf("the broker does not list its clients: %v", err), "see its log")
		return
	}
	e.box.clients = &clients
	e.judgeClients(clients, time.Now())
}

// judgeClients gives one warning for each reason. None is a fault, or any stranger could make the box look broken.
func (s *status) judgeClients(clients meter.Clients, now time.Time) {
	s.Clients = new(0)
	for _, c := range clients.Connected {
		if c.Address.IsValid() { // the others are commands such as this one
			*s.Clients++
		}
	}
	var newest []meter.Refused
	peers := make(map[string][]string) // by reason
	for _, r := range clients.Refused {
		// Every start of a cluster's box turns a few away, and while that lasts the cluster's own fault says so.
		if now.Sub(r.Last) > refusalsMatterFor || r.Reason == meter.CutOff.Name {
			continue
		}
		if peers[r.Reason] == nil {
			newest = append(newest, r)
		}
		peers[r.Reason] = append(peers[r.Reason], peerName(r.Address))
	}
	for _, r := range newest {
		what := fmt.Sprintf("%s was refused %s: %s", peerName(r.Address), ago(r.Last, now), r.Detail)
		if others := peers[r.Reason][1:]; len(others) > 0 {
			what += fmt.Sprintf(" (likewise %s; see kedge clients)", someOf(others))
		}
		s.warn("clients", what, r.Fix)
	}
}
