package api

import (
	"log/slog"

	"kedge/net/auth"
	"kedge/net/cluster"
	"kedge/net/meter"
	"kedge/net/uplink"
	"kedge/store"
	"kedge/store/batch"
)

// Broker is what all sessions have in common.
type Broker struct {
	store         *store.Store
	node          *cluster.Node // nil on a box that runs alone
	uplinks       *uplink.Uplinks
	guard         *auth.Guard
	meter         *meter.Meter
	logger        *slog.Logger
	limits        limits
	fetchSessions *fetchSessions
}

// limits are the bounds that shrink on a box with little memory.
type limits struct {
	request      int32
	reply        int
	elements     int
	decompressed int
	// fetchCopied is the memory of one Fetch reply. Clients fetch the rest next time, as they do at their own limit.
	fetchCopied int
	// backlog is the memory of the requests that may wait for a disk that has stalled.
	backlog int64
}

// NewBroker takes memory.limit.bytes, with its default worked out.
func NewBroker(data *store.Store, node *cluster.Node, uplinks *uplink.Uplinks, guard *auth.Guard, counts *meter.Meter, logger *slog.Logger, memory int64) *Broker {
	return &Broker{
		store: data, node: node, uplinks: uplinks, guard: guard, meter: counts, logger: logger,
		fetchSessions: newFetchSessions(data.Settings().FetchSessionSlots, int(min(memory/8/sessionEntryCost, maxSessionEntries))),
		limits: limits{
			request:      int32(min(memory/4, unlimited)),
			reply:        int(min(memory/4, unlimited)),
			elements:     int(min(memory/8/elementCost, maxElements)),
			decompressed: int(min(memory/8, batch.MaxDecodedBytes)),
			fetchCopied:  int(min(memory/256, 4<<20)),
			backlog:      memory / 16,
		},
	}
}
