// Fetch, versions 4 to 18. A full fetch names every partition, and may open a session in which the next ones are incremental.

package api

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"kedge/net/auth"
	"kedge/store/log"
	"kedge/store/partition"
)

// maxFetchFiles is how many descriptors a reply may hold. Clients fetch the rest next time.
const maxFetchFiles = 128

// The session epochs of full fetches.
const (
	openSession = 0
	noSession   = -1
)

// A fetch is a request's partitions, and what was last read from them.
type fetch struct {
	request            *kmsg.FetchRequest
	minBytes, maxBytes int64
	maxCopied          int
	// throttled says that the client is over its quota, and is sent no records.
	throttled bool
	parts     []fetchPart
	copied    []byte // the records that are not sent from files
	redirects redirects
}

type fetchPart struct {
	partition *partition.Partition
	offset    int64
	maxBytes  int64
	err       error
	records   partition.Records
	copiedAt  int
	redirect  *redirect
	// diverged says that the consumer has read records that the log no longer has, and divergence where they began.
	diverged   bool
	divergence kmsg.FetchResponseTopicPartitionDivergingEpoch
}

var fetches = sync.Pool{New: func() any { return new(fetch) }}

func handleFetch(ctx context.Context, s *Session, request kmsg.Request) (*Reply, error) {
	f := fetches.Get().(*fetch)
	defer f.recycle()
	req := request.(*kmsg.FetchRequest)
	f.request = req
	if time.Duration(req.MaxWaitMillis)*time.Millisecond > hangUpCheck && s.client.HungUp != nil {
		var stop func()
		ctx, stop = untilHungUp(ctx, s.client.HungUp)
		defer stop()
	}
	allowance := s.allowance(auth.Fetched)
	f.maxBytes, f.maxCopied = min(int64(min(req.MaxBytes, s.settings.FetchMaxBytes)), allowance.Burst()), s.limits.fetchCopied
	f.minBytes, f.throttled = min(int64(req.MinBytes), f.maxBytes), allowance.Spend(0) >= time.Millisecond
	if req.SessionEpoch != openSession && req.SessionEpoch != noSession {
		id, err := s.fetchInSession(ctx, f)
		if err != nil || id == 0 {
			req.Topics = nil
		}
		return s.answerFetch(f, err, id), nil
	}

	if req.SessionID != 0 {
		s.fetchSessions.drop(req.SessionID, s.caller.Principal())
	}
	s.fetchInFull(ctx, f)
	var id int32
	if req.Version >= 7 && req.SessionEpoch == openSession {
		id = s.fetchSessions.open(f, s.caller.Principal())
	}
	return s.answerFetch(f, nil, id), nil
}

func (s *Session) answerFetch(f *fetch, err error, sessionID int32) *Reply {
	var records int64
	problem := err
	for i := range f.parts {
		part := &f.parts[i]
		records += part.records.Length
		if problem = cmp.Or(problem, part.err); part.err != nil && f.request.Version >= 16 {
			part.redirect = s.redirect(part.partition, part.err, &f.redirects)
		}
	}
	if problem != nil {
		s.client.Peer.Failed(kmsg.Fetch, errorCode(problem), "")
	}
	return f.encode(s.header, s.spend(auth.Fetched, int(records)), errorCode(err), sessionID)
}

func (f *fetch) byID() bool { return f.request.Version >= 13 }

// fetchInSession returns the session's id, or 0 if the request has ended it.
func (s *Session) fetchInSession(ctx context.Context, f *fetch) (int32, error) {
	fs, err := s.fetchSessions.take(f, s.caller.Principal())
	if err != nil {
		return 0, err
	}
	defer s.fetchSessions.put(fs)
	fs.update(f.request)
	if s.fetchSessions.resize(fs, f.request) {
		s.fetchIncremental(ctx, f, fs)
		return fs.id, nil
	}
	if len(fs.entries) > 0 {
		return 0, kerr.FetchSessionIDNotFound
	}
	return 0, nil
}

func (s *Session) fetchInFull(ctx context.Context, f *fetch) {
	for _, t := range f.request.Topics {
		topic, topicErr := s.findTopic(f.byID(), t.Topic, t.TopicID)
		for _, asked := range t.Partitions {
			p, err := (*partition.Partition)(nil), topicErr
			if err == nil {
				p, err = topic.Partition(asked.Partition)
			}
			f.parts = append(f.parts, newFetchPart(p, err, positionOf(asked)))
		}
	}
	f.read()
	if wait := s.patience(f); wait > 0 && len(f.parts) > 0 {
		f.releaseRecords()
		s.poll.wait(s.client.Memory.UntilWanted(ctx), f, wait)
		f.read()
	}
}

// A position is what a consumer asks of a partition.
type position struct {
	offset                           int64
	maxBytes, leaderEpoch, lastEpoch int32
}

func positionOf(p kmsg.FetchRequestTopicPartition) position {
	return position{p.FetchOffset, p.PartitionMaxBytes, p.CurrentLeaderEpoch, p.LastFetchedEpoch}
}

// newFetchPart takes the outcome of looking a partition up.
func newFetchPart(p *partition.Partition, err error, asked position) fetchPart {
	part := fetchPart{partition: p, offset: asked.offset, maxBytes: int64(asked.maxBytes), err: err}
	if err == nil {
		part.err = p.Check(max(asked.leaderEpoch, partition.NoEpoch))
	}
	if part.err == nil && asked.lastEpoch >= 0 {
		part.checkHistory(asked.lastEpoch)
	}
	return part
}

// checkHistory compares the epoch of the last record that the consumer read with the log's own.
func (part *fetchPart) checkHistory(lastEpoch int32) {
	epoch, end, err := part.partition.EpochEnd(lastEpoch)
	if part.records.Bounds, part.err = part.partition.Bounds(); err != nil || part.err != nil {
		part.err = cmp.Or(err, part.err)
	} else if epoch == partition.NoEpoch || part.offset < part.records.Start {
		part.err = partition.ErrOutOfRange
	} else if epoch < lastEpoch || end < part.offset {
		part.diverged, part.divergence.Epoch, part.divergence.EndOffset = true, epoch, end
	}
}

func (f *fetch) read() {
	f.copied = f.copied[:0]
	var total int64
	var files int
	for i := range f.parts {
		part := &f.parts[i]
		if part.err != nil || part.diverged {
			continue
		}
		// The first partition with records gives a whole batch whatever the limits, so that a consumer always gets on.
		query := log.Query{Offset: part.offset, MaxBytes: min(part.maxBytes, f.maxBytes-total), AtLeastOne: total == 0, Buffer: f.copied}
		// kafka-go, which stops at version 10, goes back to offset 1 when it is sent only an empty batch.
		query.RecordsOnly = f.request.Version <= 10
		if len(f.copied) >= f.maxCopied || files == maxFetchFiles || f.throttled {
			query.MaxBytes, query.AtLeastOne = 0, false
		}
		part.copiedAt = len(f.copied)
		part.records, part.err = part.partition.Read(query, f.request.IsolationLevel == readCommitted)
		f.copied, part.records.Buffer = part.records.Buffer, nil
		if total += part.records.Length; part.records.File != nil {
			files++
		}
	}
}

// satisfied reports whether a read now would give minBytes or an error. It does no I/O.
func (f *fetch) satisfied() bool {
	var available int64
	for i := range f.parts {
		part := &f.parts[i]
		if part.err != nil || part.diverged {
			return true
		}
		now, err := part.partition.Bounds()
		if err != nil || now.LeaderEpoch != part.records.LeaderEpoch {
			return true
		}
		limit := max(part.maxBytes, part.records.Length, 1)
		switch then := part.records.Bounds; {
		case part.records.More:
			available += limit
		case f.request.IsolationLevel == readCommitted && (now.LastStable < now.HighWatermark.Offset || then.LastStable < then.HighWatermark.Offset):
			// Only the offset of an open transaction is known, and not how many bytes lie before it.
			if available += part.records.Length; now.LastStable > max(then.LastStable, part.offset) {
				return true
			}
		default:
			available += min(part.records.Length+now.HighWatermark.Bytes-part.records.HighWatermark.Bytes, limit)
		}
		if available >= f.minBytes {
			return true
		}
	}
	return false
}

// releaseRecords is for a long poll, which holds neither files nor much memory while it waits.
func (f *fetch) releaseRecords() {
	const maxKept = 16 << 10
	if cap(f.copied) > maxKept {
		f.copied = nil
	}
	for i := range f.parts {
		if records := &f.parts[i].records; records.File != nil {
			records.File.Release()
			records.File = nil
		}
	}
}

func (f *fetch) recycle() {
	clear(f.parts)
	f.request, f.parts, f.redirects = nil, f.parts[:0], nil
	fetches.Put(f)
}
