package store

import (
	"math"
	"slices"

	"kedge/config"
	"kedge/store/partition"
)

// UplinkTopic is where the box's uplinks keep their positions. They make it when they first start. It may use a full
// disk's reserve, or they could never empty that disk.
const UplinkTopic = "__kedge_uplinks"

// LeftToUplinks reports whether a topic is not to be created just because a client asks for it. It would get the box's
// defaults, and a topic that is compacted upstream would then lose its records by age.
func (s *Store) LeftToUplinks(topic string) bool {
	return topic == UplinkTopic || slices.ContainsFunc(s.settings.Uplinks, func(u *config.Uplink) bool { return u.Awaits(topic) })
}

// unsent returns the offset from which an uplink has yet to send a partition. It goes by the settings, and not by the
// uplinks' asking, so that a backlog is safe from the moment that its disk is opened.
func (s *Store) unsent(p *partition.Partition) int64 {
	if slices.ContainsFunc(s.settings.Uplinks, func(u *config.Uplink) bool { return u.Pushes(p.Topic) }) {
		return p.Forwarded()
	}
	return math.MaxInt64
}
