package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// maxViolations of each kind are spelled out.
const maxViolations = 5

// A verdict has the broken promises, by kind.
type verdict map[string][]string

func (v verdict) add(kind, format string, a ...any) {
	if len(v[kind]) < maxViolations {
		v[kind] = append(v[kind], fmt.Sprintf(format, a...))
	}
}

func (v verdict) report(t *testing.T) {
	t.Helper()
	for kind, cases := range v {
		t.Errorf("%s:\n%s", kind, strings.Join(cases, "\n"))
	}
}

// judge holds the brokers to all that it said.
func (h *history) judge(e ending) verdict {
	v := verdict{}
	h.judgeRecords(v, e)
	h.judgeTransactions(v, e)
	h.judgeReaders(v, e)
	judgeReplicas(v, e)
	return v
}

func (h *history) judgeRecords(v verdict, e ending) {
	found := map[string]place{}
	for p, log := range e.all {
		if p.topic == copiesTopic {
			continue
		}
		latest := map[string]int{}
		for _, r := range log {
			at, s := place{p, r.offset}, h.sent[r.key]
			switch first, again := found[r.key]; {
			case s == nil || s.partition != p || s.sum != r.sum:
				v.add("invented", "%v has %q, which was not sent so", at, r.key)
			case again:
				v.add("duplicated", "%s is at %v and %v", r.key, first, at)
			case s.serial < latest[s.writer]:
				v.add("reordered", "%s is at %v, after its writer's record %d", r.key, at, latest[s.writer])
				found[r.key] = at
			default:
				found[r.key], latest[s.writer] = at, s.serial
			}
		}
	}
	for key, s := range h.sent {
		if at, there := found[key]; s.offset >= 0 && !there {
			v.add("lost", "%s was acknowledged at %v", key, s.place)
		} else if s.offset >= 0 && at != s.place {
			v.add("moved", "%s was acknowledged at %v, and is at %v", key, s.place, at)
		} else if s.offset < 0 && s.tx == nil {
			v.add("refused", "%s failed, though its writer retries for ever", key)
		}
	}
}

func (h *history) judgeTransactions(v verdict, e ending) {
	visible := map[string]bool{}
	for p, log := range e.committed {
		for _, r := range log {
			visible[r.key] = visible[r.key] || p.topic == ledgerTopic
		}
	}
	for _, tx := range h.transactions {
		hidden := slices.DeleteFunc(slices.Clone(tx.keys), func(key string) bool { return visible[key] })
		switch some := len(hidden) < len(tx.keys); {
		case tx.fate == dropped && some:
			v.add("aborted but shown", "of %v, only %v are hidden", tx.keys, hidden)
		case len(hidden) > 0 && (some || tx.fate == kept):
			v.add("torn", "of %v, %v are hidden", tx.keys, hidden)
		}
	}
	for _, open := range e.hanging {
		v.add("hanging", "%s", open)
	}
}

func (h *history) judgeReaders(v verdict, e ending) {
	committed := map[place]entry{}
	for p, log := range e.committed {
		for _, r := range log {
			committed[place{p, r.offset}] = r
		}
	}
	for name, shown := range h.shown {
		for at, r := range shown {
			if committed[at] != r {
				v.add("taken back", "%s got %v at %v, which now has %v", name, r, at, committed[at])
			}
		}
		for key, s := range h.sent {
			if _, there := shown[s.place]; s.promised() && !there {
				v.add("skipped", "%s never got %s at %v", name, key, s.place)
			}
		}
	}
	for name, offset := range h.bookmarks {
		if e.bookmarks[name] < offset { // a later commit may have been kept, and not answered
			v.add("commit lost", "%s committed %d, and has %d", name, offset, e.bookmarks[name])
		}
	}
	for index, upTo := range h.copiedUpTo {
		events, copies := e.all[partition{eventsTopic, index}], e.committed[partition{copiesTopic, index}]
		same := alike(events, copies, func(a, b entry) bool { return a.key == b.key })
		if same < len(copies) || same < len(events) && events[same].offset < upTo {
			v.add("not exactly once", "after %d records, partition %d has the events %v and the copies %v", same, index, few(events[same:]), few(copies[same:]))
		}
	}
}

func judgeReplicas(v verdict, e ending) {
	for p, replicas := range e.replicas {
		for i, log := range replicas {
			first := replicas[0]
			if strings.HasPrefix(p.topic, "__") {
				first, log = uncompacted(first, log), uncompacted(log, first)
			}
			if same := alike(first, log, func(a, b entry) bool { return a == b }); same < max(len(first), len(log)) {
				v.add("diverged", "%v goes on with %v in replica 1, and with %v in replica %d", p, few(first[same:]), few(log[same:]), i+1)
			}
		}
		// Or else all could be equally empty.
		for _, r := range e.all[p] {
			if i, _ := slices.BinarySearchFunc(replicas[0], r.offset, byOffset); i == len(replicas[0]) || replicas[0][i] != r {
				v.add("diverged", "%v of %v is not in the first replica's files", r, p)
			}
		}
	}
}

func byOffset(e entry, offset int64) int { return int(e.offset - offset) }

// uncompacted leaves out what the other replica lacks and may have compacted away, since each does that in its own time.
func uncompacted(log, other []entry) []entry {
	last := map[string]int64{}
	for _, r := range log {
		last[r.key] = r.offset
	}
	return slices.DeleteFunc(slices.Clone(log), func(r entry) bool {
		_, shared := slices.BinarySearchFunc(other, r.offset, byOffset)
		return !shared && r.offset < last[r.key]
	})
}

// alike returns the length of the common prefix.
func alike[T any](a, b []T, equal func(a, b T) bool) (n int) {
	for n < min(len(a), len(b)) && equal(a[n], b[n]) {
		n++
	}
	return n
}

func few[T any](log []T) []T { return log[:min(len(log), 2)] }

// soundRun has events 0 to 2, and in the ledger a committed transaction, an aborted one and one in doubt, of two records each.
func soundRun() (*history, *ending) {
	h := newHistory()
	h.expectReader(group)
	e := &ending{all: map[partition][]entry{}, committed: map[partition][]entry{}, replicas: map[partition][][]entry{}, bookmarks: map[string]int64{"g": 1}}
	add := func(topic string, tx *transaction) {
		p := partition{topic: topic}
		r := h.sending(topic, tx, p, nil)
		r.Offset = int64(len(e.all[p]))
		h.answered(r, nil)
		if e.all[p] = append(e.all[p], entryOf(r)); tx == nil || tx.fate != dropped {
			e.committed[p] = append(e.committed[p], entryOf(r))
		}
		if h.sent[string(r.Key)].promised() {
			h.showed(group, []*kgo.Record{r})
		}
	}
	for _, f := range []fate{kept, dropped, inDoubt} {
		tx := h.begin()
		h.decide(tx, f)
		add(eventsTopic, nil)
		add(ledgerTopic, tx)
		add(ledgerTopic, tx)
	}
	for p, log := range e.all {
		e.replicas[p] = [][]entry{slices.Clone(log), slices.Clone(log)}
	}
	e.committed[partition{topic: copiesTopic}], h.copiedUpTo[0] = slices.Clone(e.all[partition{topic: eventsTopic}]), 3
	h.bookmarked("g", 1)
	return h, e
}

func TestCheckerFindsEachViolation(t *testing.T) {
	events, ledger, copies := partition{topic: eventsTopic}, partition{topic: ledgerTopic}, partition{topic: copiesTopic}
	if h, e := soundRun(); len(h.judge(*e)) > 0 {
		t.Fatalf("a sound run is found to have %v", h.judge(*e))
	}
	for _, c := range []struct {
		want  string
		spoil func(*history, *ending)
	}{
		{"lost", func(_ *history, e *ending) { e.all[events] = e.all[events][:2] }},
		{"duplicated", func(_ *history, e *ending) { e.all[events] = append(e.all[events], e.all[events][2]) }},
		{"reordered", func(_ *history, e *ending) { slices.Reverse(e.all[events]) }},
		{"moved", func(_ *history, e *ending) { e.all[events][2].offset++ }},
		{"invented", func(_ *history, e *ending) { e.all[events][0].sum++ }},
		{"refused", func(h *history, _ *ending) { h.sending("late", nil, events, nil) }},
		{"aborted but shown", func(_ *history, e *ending) { e.committed[ledger] = e.all[ledger] }},
		{"torn", func(_ *history, e *ending) { e.committed[ledger] = e.committed[ledger][2:] }},
		{"torn", func(_ *history, e *ending) { e.committed[ledger] = e.committed[ledger][:3] }},
		{"hanging", func(_ *history, e *ending) { e.hanging = []string{"teller"} }},
		{"taken back", func(h *history, e *ending) { h.shown[group][place{ledger, 2}] = e.all[ledger][2] }},
		{"skipped", func(h *history, _ *ending) { delete(h.shown[group], place{events, 1}) }},
		{"commit lost", func(_ *history, e *ending) { clear(e.bookmarks) }},
		{"not exactly once", func(_ *history, e *ending) { e.committed[copies] = e.committed[copies][:2] }},
		{"not exactly once", func(_ *history, e *ending) { e.committed[copies] = slices.Repeat(e.committed[copies], 2) }},
		{"diverged", func(_ *history, e *ending) { e.replicas[events][1][1].origin = "another epoch" }},
		{"diverged", func(_ *history, e *ending) { e.replicas[events][1] = e.replicas[events][1][:2] }},
		{"diverged", func(_ *history, e *ending) { clear(e.replicas[events]) }},
		{"diverged", func(_ *history, e *ending) {
			e.replicas[partition{topic: "__compacted"}] = [][]entry{e.all[events], nil}
		}},
	} {
		h, e := soundRun()
		c.spoil(h, e)
		if v := h.judge(*e); v[c.want] == nil {
			t.Errorf("want %q, got %v", c.want, slices.Sorted(maps.Keys(v)))
		}
	}
}
