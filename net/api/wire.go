package api

import "github.com/twmb/franz-go/pkg/kbin"

// An encoding is one of the protocol's two ways to write lengths: classic, or flexible, which also has tagged fields.
// Produce and Fetch use it in place of kmsg, to allocate nothing and copy no records.
type encoding struct{ flexible bool }

func (e encoding) appendLength(dst []byte, length int) []byte {
	if e.flexible {
		return kbin.AppendUvarint(dst, uint32(length+1))
	}
	return kbin.AppendInt32(dst, int32(length))
}

func (e encoding) appendString(dst []byte, s string) []byte {
	if e.flexible {
		return kbin.AppendCompactString(dst, s)
	}
	return kbin.AppendString(dst, s)
}

func (e encoding) appendNullString(dst []byte) []byte {
	if e.flexible {
		return append(dst, 0)
	}
	return kbin.AppendInt16(dst, -1)
}

// appendEnd closes a struct that has no tagged fields.
func (e encoding) appendEnd(dst []byte) []byte {
	if e.flexible {
		return append(dst, 0)
	}
	return dst
}

func (e encoding) readArrayLength(r *kbin.Reader) int32 {
	if e.flexible {
		return r.CompactArrayLen()
	}
	return r.ArrayLen()
}

// readString returns part of the frame, or nil for null.
func (e encoding) readString(r *kbin.Reader) []byte {
	if e.flexible {
		return r.CompactNullableBytes()
	}
	if length := r.Int16(); length >= 0 {
		return r.Span(int(length))
	}
	return nil
}

func (e encoding) readBytes(r *kbin.Reader) []byte {
	if e.flexible {
		return r.CompactNullableBytes()
	}
	return r.NullableBytes()
}

func (e encoding) readEnd(r *kbin.Reader) {
	if e.flexible {
		skipTags(r)
	}
}

func skipTags(r *kbin.Reader) {
	for count := r.Uvarint(); count > 0 && r.Ok(); count-- {
		r.Uvarint()
		r.Span(int(r.Uvarint()))
	}
}

// orEmpty and orNull go between a string that may be null on the wire and one that may be empty.
func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
