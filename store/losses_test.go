package store_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"kedge/store"
	"kedge/store/batch"
	"kedge/store/partition"
)

const briefRetention = 5 * time.Minute

// losses is a gamble in which disks die, and are mended or retired, while clients and the operator carry on.
type losses struct {
	*gamble
	away, retired []int
	// excused has the keys that may be gone.
	excused map[string]bool
	// brief is a partition whose records expire, and expiry says when each may.
	brief  partition.Name
	expiry map[string]time.Time

	transactions []*transaction
}

// A transaction has one record. Each partition has two producers, which keep their ids.
type transaction struct {
	name     partition.Name
	producer batch.Producer
	key      string
	commit   bool
	ended    bool
	// doubtful says that its marker may have been given up.
	doubtful bool
}

func TestLostDisksCostOnlyWhatTheRetiredOnesAloneHeld(t *testing.T) {
	gambles(t, 4, []uint64{108}, func(g *gamble) {
		l := &losses{gamble: g, excused: make(map[string]bool), expiry: make(map[string]time.Time)}
		l.brief = g.create("brief", 1, fmt.Sprint("retention.ms=", briefRetention.Milliseconds()), "segment.ms=60000")
		g.names = append(g.names, l.brief)
		for range 24 {
			if g.random.IntN(4) > 0 {
				l.work()
			}
			l.strike(g.random.IntN(4))
			g.sleep([]time.Duration{0, time.Second, failoverTime, failoverTime}[g.random.IntN(4)])
			l.audit()
		}
		g.faults.Clear()
		for number := range 4 {
			if !slices.Contains(l.retired, number) {
				g.must(g.AddDisk(dir(number)))
				g.must(g.AddDisk(dir(number))) // which calls off its drain
			}
		}
		g.settle(l.retired, l.isExcused)
		for _, tx := range l.transactions {
			l.finish(tx)
		}
		if awaited := l.audit(); awaited > 0 {
			g.t.Errorf("with every disk back and every transaction over, consumers wait for %d records", awaited)
		}
	})
}

func (l *losses) isExcused(key string) bool {
	expiry, expires := l.expiry[key]
	return l.excused[key] || expires && time.Now().After(expiry)
}

func (l *losses) finish(tx *transaction) {
	tx.ended = tx.ended || l.end(tx.name, tx.producer, tx.commit) == nil
}

// work does what it can. Whatever is refused is not counted on.
func (l *losses) work() {
	for _, p := range l.names {
		tx := &transaction{name: p, producer: batch.Producer{ID: l.random.Int64N(2), Epoch: int16(len(l.transactions))}, commit: l.random.IntN(2) == 0}
		if i := slices.IndexFunc(l.transactions, func(o *transaction) bool { return o.name == p && o.producer.ID == tx.producer.ID && !o.ended }); i >= 0 {
			l.finish(l.transactions[i])
		} else if p != l.brief {
			tx.key, _ = l.begin(p, tx.producer)
			l.transactions = append(l.transactions, tx)
		}
	}
	l.offerAll()
	for _, key := range l.told[l.brief] {
		if _, known := l.expiry[key]; !known {
			l.expiry[key] = time.Now().Add(briefRetention)
		}
	}
	p, number := l.names[l.random.IntN(len(l.names))], l.random.IntN(4)
	switch l.random.IntN(12) {
	case 0, 1, 2:
		l.t.Log("moving", p.Dir(), "to", number, l.MoveCopy(l.partition(p), dir(number)))
	case 3:
		if !slices.Contains(l.retired, number) {
			l.t.Log("draining", number, l.DrainDisk(l.disk(number).ID))
		}
	case 4:
		deletions := []store.Deletion{{Partition: l.partition(p), Before: l.partition(p).Standing().HighWatermark - l.random.Int64N(4)}}
		l.DeleteRecords(deletions)
		l.t.Log("deleting from", p.Dir(), "before", deletions[0].Start, deletions[0].Err)
		for offset, key := range l.told[p] {
			l.excused[key] = l.excused[key] || offset < deletions[0].Start
		}
	}
	l.sleep(time.Duration(l.random.IntN(2)) * time.Second)
}

func (l *losses) strike(number int) {
	switch isAway := slices.Contains(l.away, number); {
	case slices.Contains(l.retired, number), l.random.IntN(8) == 0:
		l.t.Log("cutting the power")
		l.crash(l.machine.PowerCut)
		l.boot(l.away...)
	case !isAway && len(l.away) < 3:
		l.t.Log("losing", number)
		l.lose(number)
		l.away = append(l.away, number)
	case isAway && len(l.retired) < 2 && l.random.IntN(3) == 0:
		l.retire(number)
	case isAway:
		l.t.Log("mending", number)
		l.faults.Delete(dir(number))
		l.must(l.AddDisk(dir(number)))
		l.away = slices.DeleteFunc(l.away, func(n int) bool { return n == number })
	}
}

// retire notes the records that may go with a lost disk: those on it, of the copies that it says it alone has.
func (l *losses) retire(number int) {
	status, held := l.disk(number), l.contents([]int{number}, ".log", "journal")
	err := l.RetireDisk(status.ID)
	if l.t.Log("retiring", number, err); err != nil {
		l.wantError("retiring", err, store.ErrCannotMove) // the others are draining
		return
	}
	l.retired = append(l.retired, number)
	for _, c := range status.Copies {
		for _, tx := range l.transactions {
			tx.doubtful = tx.doubtful || c.Sole && tx.name == c.Name
		}
		for _, key := range l.told[c.Name] {
			l.excused[key] = l.excused[key] || c.Sole && bytes.Contains(held, []byte(key))
		}
	}
}

// audit consumes every partition, and returns how many records that has to wait for.
func (l *losses) audit() (waiting int) {
	for _, p := range l.names {
		for _, committed := range []bool{false, true} {
			shown, awaited := l.consume(p, committed)
			waiting += len(awaited)
			for offset, key := range l.told[p] {
				wanted := true
				if i := slices.IndexFunc(l.transactions, func(tx *transaction) bool { return tx.key == key }); i >= 0 && committed {
					tx := l.transactions[i]
					if wanted = tx.commit && !tx.doubtful; shown[key] && !tx.commit {
						l.t.Fatalf("offset %d of %s is shown, though aborted", offset, p.Dir())
					}
				}
				if wanted && !shown[key] && !awaited[key] && !l.isExcused(key) {
					l.t.Fatalf("offset %d of %s is skipped; read_committed: %t", offset, p.Dir(), committed)
				}
			}
		}
	}
	return waiting
}
