package api

import "iter"

// A request may name a thing twice. Some then refuse it, some answer it once, and some go by what was said last.

// repeated has each key, and whether it occurs more than once.
func repeated[Key comparable](keys []Key) map[Key]bool {
	seen := make(map[Key]bool, len(keys))
	for _, key := range keys {
		_, again := seen[key]
		seen[key] = again
	}
	return seen
}

// firstOfEach yields the first item with each key, and whether there is another.
func firstOfEach[Item any, Key comparable](items []Item, keyOf func(Item) Key) iter.Seq2[Item, bool] {
	return func(yield func(Item, bool) bool) {
		counts := make(map[Key]int, len(items))
		for _, item := range items {
			counts[keyOf(item)]++
		}
		for _, item := range items {
			count := counts[keyOf(item)]
			if delete(counts, keyOf(item)); count > 0 && !yield(item, count > 1) {
				return
			}
		}
	}
}

// distinct is firstOfEach for items that are their own keys. Without it a small request could ask for a huge reply.
func distinct[Item comparable](items []Item) iter.Seq2[Item, bool] {
	return firstOfEach(items, func(item Item) Item { return item })
}

// lastWord holds what a request asks of each partition, in the order first named. As in Kafka, a partition that is named
// twice is answered once, for what was asked last.
type lastWord[Value any] struct {
	topics []*topicWord[Value]
	byName map[string]*topicWord[Value]
}

type topicWord[Value any] struct {
	name    string
	indexes []int32
	values  map[int32]Value
}

func (w *lastWord[Value]) set(name string, index int32, value Value) {
	if w.byName == nil {
		w.byName = make(map[string]*topicWord[Value])
	}
	t := w.byName[name]
	if t == nil {
		t = &topicWord[Value]{name: name, values: make(map[int32]Value)}
		w.topics, w.byName[name] = append(w.topics, t), t
	}
	if _, again := t.values[index]; !again {
		t.indexes = append(t.indexes, index)
	}
	t.values[index] = value
}

func (w *lastWord[Value]) get(name string, index int32) (value Value) {
	if t := w.byName[name]; t != nil {
		value = t.values[index]
	}
	return value
}
