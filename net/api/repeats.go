package api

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
