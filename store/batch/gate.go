package batch

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// MaxDecodedBytes bounds a batch's records once decompressed. It is the
	// size of the largest request that Kafka takes by default, so whatever could
	// be sent plain can be sent compressed.
	MaxDecodedBytes = 100 << 20

	// pooledBytes is the size of a pooled buffer. Clients fill a batch with at
	// most about 1 MiB of records unless told otherwise.
	pooledBytes = 4 << 20
	// A batch that would fit in smallBytes at smallRatio tries a buffer of that size first. A pool keeps one for each
	// scheduler slot, so a trickle of small batches would otherwise hold 32 MiB, and raise the collector's target by more.
	smallBytes, smallRatio = 256 << 10, 16

	// maxOversizeWaiters bounds the requests that producers can park at the gate.
	maxOversizeWaiters = 16
	// After a batch that proves too large, the gate stays shut for this many times as long as that took to find.
	bombRest = 7
)

// A gate bounds the memory of decompression, however many callers there are:
// one pooled buffer for each core, and one batch at a time that needs more.
type gate struct {
	pooled   chan struct{} // holds a token for each pooled buffer in use
	oversize chan struct{} // holds a token while a batch too large for those is open
	waiters  atomic.Int32  // for that token; only producers are turned away
}

// Readers have a gate of their own, so that one that is stuck on a disk never
// holds up a producer.
var validating, reading = newGate(), newGate()

func newGate() *gate {
	return &gate{pooled: make(chan struct{}, runtime.GOMAXPROCS(0)), oversize: make(chan struct{}, 1)}
}

// The collector empties the pools when compressed batches stop coming.
var (
	decoders              = sync.Pool{New: func() any { return new(decoder) }}
	smallBuffers, buffers = poolOf(smallBytes), poolOf(pooledBytes)
)

func poolOf(bytes int) *sync.Pool {
	return &sync.Pool{New: func() any { return new(make([]byte, bytes)) }}
}

// open calls use with the decompressed records of b, which must be whole.
func (g *gate) open(b Batch, use func(records []byte) error) error {
	return g.openWithin(MaxDecodedBytes, b, use)
}

func (g *gate) openWithin(limit int, b Batch, use func(records []byte) error) error {
	codec, src := b.Codec(), b[HeaderSize:b.Size()]
	if codec == None {
		return use(src)
	}
	err := errNoRoom
	if len(src) <= smallBytes/smallRatio {
		err = g.openPooled(smallBuffers, codec, src, use)
	}
	if errors.Is(err, errNoRoom) {
		err = g.openPooled(buffers, codec, src, use)
	}
	if errors.Is(err, errNoRoom) && limit > pooledBytes {
		err = g.openOversize(limit, codec, src, use)
	}
	if errors.Is(err, errNoRoom) {
		return fmt.Errorf("%w: its records must take less than %d bytes", ErrBomb, max(limit, pooledBytes))
	}
	return err
}

func (g *gate) openPooled(pool *sync.Pool, codec Codec, src []byte, use func([]byte) error) error {
	g.pooled <- struct{}{}
	defer func() { <-g.pooled }()
	buffer := pool.Get().(*[]byte)
	defer pool.Put(buffer)
	return decompress(codec, *buffer, src, use)
}

// openOversize takes its buffer from the kernel. Only the pages written cost
// memory, they go back at once, and the collector's target does not grow.
func (g *gate) openOversize(limit int, codec Codec, src []byte, use func([]byte) error) (err error) {
	defer g.waiters.Add(-1)
	if g.waiters.Add(1) > maxOversizeWaiters && g == validating {
		return ErrBusy
	}
	g.oversize <- struct{}{}
	began := time.Now()
	defer func() {
		if errors.Is(err, errNoRoom) {
			time.AfterFunc(bombRest*time.Since(began), func() { <-g.oversize })
		} else {
			<-g.oversize
		}
	}()
	buffer, err := unix.Mmap(-1, 0, limit, unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return fmt.Errorf("%w: no memory to decompress it: %w", ErrTooLarge, err)
	}
	defer func() { _ = unix.Munmap(buffer) }() // fails only for what was never mapped
	return decompress(codec, buffer, src, use)
}

func decompress(codec Codec, buffer, src []byte, use func([]byte) error) error {
	d := decoders.Get().(*decoder)
	n, err := d.decode(codec, buffer, src)
	decoders.Put(d)
	switch {
	case err == nil:
		return use(buffer[:n])
	case errors.Is(err, errNoRoom):
		return err
	case errors.Is(err, ErrCodec):
		return fmt.Errorf("%w: %v", err, codec)
	default:
		return fmt.Errorf("%w: its %v data cannot be decoded: %w", ErrInvalid, codec, err)
	}
}
