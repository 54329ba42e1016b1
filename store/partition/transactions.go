package partition

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"kedge/store/batch"
	"kedge/store/log"
)

// lateness is longer than any request between boxes lives.
const lateness = 5 * time.Minute

var (
	// ErrNotEnrolled says that the partition is not known to be part of the producer's open transaction.
	ErrNotEnrolled = errors.New("the partition is not part of an open transaction of this producer")

	errLateMarker = errors.New("the marker is of an earlier transaction")
)

// Serial is how far a coordinator's own log had got when it spoke. What comes from another box can be late, and is put in
// order by this. The zero value is for an operator, who is never late.
type Serial struct {
	Epoch  int32 `json:"epoch"`
	Offset int64 `json:"offset"`
}

func (s Serial) after(other Serial) bool {
	return cmp.Or(cmp.Compare(s.Epoch, other.Epoch), cmp.Compare(s.Offset, other.Offset)) > 0
}

// Serial is for a coordinator whose log this is.
func (l Lease) Serial() (Serial, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Serial{l.termsNow().LeaderEpoch, l.high.Offset}, l.ended()
}

// enrolments has the producers that may append transactional batches, and in a cluster those that lately could. They are
// not stored: the coordinator gives them again.
type enrolments struct {
	byProducer map[int64]enrolment
	pruneAt    int
}

type enrolment struct {
	open             bool
	epoch            int16
	enrolled, marked Serial
	closedAt         time.Time
}

func (es *enrolments) put(id int64, e enrolment) {
	if len(es.byProducer) >= es.pruneAt {
		maps.DeleteFunc(es.byProducer, func(_ int64, e enrolment) bool { return !e.open && time.Since(e.closedAt) > lateness })
		es.pruneAt = 2*len(es.byProducer) + 1
	}
	if es.byProducer == nil {
		es.byProducer = make(map[int64]enrolment)
	}
	es.byProducer[id] = e
}

// closeAll follows a change of leader, since the markers may go to another.
func (es *enrolments) closeAll() {
	for id, e := range es.byProducer {
		if e.open {
			e.open, e.closedAt = false, time.Now()
			es.byProducer[id] = e
		}
	}
}

// Enrol lets a producer append transactional batches until its next marker. The check and the marker are under one lock,
// so no batch can slip in after the marker and open a transaction that nobody would end. The lease must be from before the
// coordinator spoke.
func (l Lease) Enrol(producer batch.Producer, serial Serial) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.enrolments.byProducer[producer.ID]
	if l.ended() != nil || e.marked.after(serial) || e.open && e.enrolled.after(serial) {
		return
	}
	if e.open, e.epoch = true, producer.Epoch; serial.after(e.enrolled) {
		e.enrolled = serial
	}
	l.enrolments.put(producer.ID, e)
}

// Withdraw ends an enrolment, for a marker that is appended before any further batch of its producer. It reports false if
// the producer has since begun another transaction, which the marker would wrongly end.
func (p *Partition) Withdraw(producer int64, serial Serial) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.replica == nil {
		delete(p.enrolments.byProducer, producer)
		return true
	}
	e := p.enrolments.byProducer[producer]
	if serial != (Serial{}) && e.enrolled.after(serial) {
		return false
	}
	if e.open, e.closedAt = false, time.Now(); serial.after(e.marked) {
		e.marked = serial
	}
	p.enrolments.put(producer, e)
	return true
}

// Mark is Write for a marker. One that comes too late succeeds, and writes nothing.
func (l Lease) Mark(producer batch.Producer, commit bool, serial Serial) *Commit {
	return l.write(batch.Marker(producer, commit, time.Now().UnixMilli()), Offer{marks: &serial})
}

// Admits returns ErrNotEnrolled unless the producer is enrolled.
func (p *Partition) Admits(producer batch.Producer) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := p.enrolments.byProducer[producer.ID]; {
	case e.open && e.epoch == producer.Epoch:
		return nil
	case p.replica != nil && !p.replica.leading:
		return ErrNotLeader
	}
	return ErrNotEnrolled
}

// Producers lists the producers that the partition remembers.
func (p *Partition) Producers() ([]log.ProducerState, error) {
	r, err := p.reading()
	if err != nil {
		return nil, err
	}
	var states []log.ProducerState
	err = r.anyCopy(func(l *log.Log) (err error) {
		states, err = l.Disk().AwaitValue(l.Producers)
		return err
	})
	return states, err
}
