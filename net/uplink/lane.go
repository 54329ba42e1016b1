package uplink

import (
	"cmp"
	"time"

	"kedge/store/disk"
	"kedge/store/log"
	"kedge/store/partition"
)

// maxParcel fits the max.message.bytes that topics have by default, even if it does not compress.
const maxParcel = 1_000_000

// A position says that a partition is dealt with up to an offset, in the log that its leader had in an epoch. Later
// leaders may have less. The counts are of the offsets before it that did not travel.
type position struct {
	Epoch    int32 `json:"epoch"`
	Offset   int64 `json:"offset"`
	Lost     int64 `json:"lost,omitzero"`
	Skipped  int64 `json:"skipped,omitzero"`
	Withheld int64 `json:"withheld,omitzero"`
}

// nowhere is before every position, even those of a lane that has been seen and has yet to be claimed.
var nowhere = position{Epoch: partition.NoEpoch - 1}

func further(a, b position) position {
	if cmp.Or(cmp.Compare(b.Epoch, a.Epoch), cmp.Compare(b.Offset, a.Offset)) > 0 {
		return b
	}
	return a
}

// A source names a partition. One of a topic that is made again is another.
type source struct {
	Topic     string  `json:"topic"`
	TopicID   disk.ID `json:"id"`
	Partition int32   `json:"partition"`
}

func (s source) String() string { return log.DirName(s.Topic, s.Partition) }

// A lane is one partition's way across the link.
type lane struct {
	source
	target string
	local  *partition.Partition // nil if it is pulled

	// The flow's lock guards all below.
	sent  position // committed at the other end
	noted position // in the logbook
	// here says that this box is the one to carry the lane, and carried that a round is doing so.
	here, carried bool
	// inherited says that the topic was there before the uplink, so that what had expired by then was never owed.
	inherited bool
	epoch     int32
	lostAt    time.Time
	hold      *hold
	terms
	backlog backlog
}

func newLane(from source, target string) *lane {
	return &lane{source: from, target: target, sent: nowhere, noted: nowhere, maxBytes: maxParcel}
}

// lose moves a position past records that are gone.
func (f *flow) lose(l *lane, at *position, to, count int64) {
	f.logger.Error("records were deleted or damaged before they could be sent", "partition", l.source, "from", at.Offset, "offsets", count)
	at.Offset, at.Lost = to, at.Lost+count
}

// advance takes in that a lane is dealt with up to a position. It needs the flow's lock.
func (f *flow) advance(l *lane, to position) {
	if to = further(l.sent, to); to.Lost > l.sent.Lost {
		l.lostAt = time.Now()
	}
	l.sent = to
	f.release(l)
}
