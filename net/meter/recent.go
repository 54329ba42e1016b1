package meter

import (
	"container/list"
)

// maxRecent bounds the closed connections, and the refused peers, that are remembered.
const maxRecent = 256

// recent keeps the values that were touched last.
type recent[Key comparable, Value any] struct {
	order list.List // of *keyed, newest first
	byKey map[Key]*list.Element
}

type keyed[Key, Value any] struct {
	key   Key
	value Value
}

func (r *recent[Key, Value]) touch(key Key) *Value {
	element := r.byKey[key]
	if element == nil {
		if r.byKey == nil {
			r.byKey = make(map[Key]*list.Element)
		} else if len(r.byKey) == maxRecent {
			delete(r.byKey, r.order.Remove(r.order.Back()).(*keyed[Key, Value]).key)
		}
		element = r.order.PushFront(&keyed[Key, Value]{key: key})
		r.byKey[key] = element
	}
	r.order.MoveToFront(element)
	return &element.Value.(*keyed[Key, Value]).value
}

func (r *recent[Key, Value]) all(yield func(Value) bool) {
	for element := r.order.Front(); element != nil && yield(element.Value.(*keyed[Key, Value]).value); {
		element = element.Next()
	}
}
