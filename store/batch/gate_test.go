package batch

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// zeros is a batch of one record that decompresses to size bytes, for sizes
// whose lengths take four bytes each.
func zeros(f framing, size int) Batch {
	return sealed(draft(f, kmsg.Record{Value: make([]byte, size-13)}))
}

func TestBatchesAroundThePooledSizeAreAccepted(t *testing.T) {
	for _, f := range framings {
		for _, size := range []int{pooledBytes - 1, pooledBytes, pooledBytes + 1} {
			b, err := Validate(zeros(f, size), lax)
			if err != nil {
				t.Fatalf("%s, %d bytes: %v", f.name, size, err)
			}
			if got, err := collect(b); err != nil || len(got[0].Value) != size-13 {
				t.Errorf("%s, %d bytes: not read back: %v", f.name, size, err)
			}
		}
	}
}

func TestASmallBatchTakesASmallBufferIfItFits(t *testing.T) {
	for _, f := range framings[1:] {
		for size, want := range map[int]int{100: smallBytes, smallBytes - 1: smallBytes, smallBytes + 1: pooledBytes} {
			must(newGate().open(holding(f.codec, f.compress(make([]byte, size))), func(records []byte) error {
				if len(records) != size || cap(records) != want {
					t.Errorf("%s: %d bytes came out as %d, in a buffer of %d", f.name, size, len(records), cap(records))
				}
				return nil
			}))
		}
	}
}

func TestDecompressedSizeIsCapped(t *testing.T) {
	bomb := make([]byte, MaxDecodedBytes+1)
	for _, f := range framings[1:] {
		_ = refusal{f.name, holding(f.codec, f.compress(bomb)), ErrTooLarge, "decompress"}.check(t, lax)
	}
}

func TestGateOpensOnlySoManyBatches(t *testing.T) {
	b := zeros(sizedZstd, pooledBytes/2)
	synctest.Test(t, func(t *testing.T) {
		g, release := newGate(), make(chan struct{})
		var opened atomic.Int32
		callers := cap(g.pooled) + 10
		for range callers {
			go func() { must(g.open(b, func([]byte) error { opened.Add(1); <-release; return nil })) }()
		}
		synctest.Wait()
		if got := int(opened.Load()); got != cap(g.pooled) {
			t.Errorf("%d batches are open, want %d", got, cap(g.pooled))
		}
		close(release)
		synctest.Wait()
		if got := int(opened.Load()); got != callers {
			t.Errorf("%d of %d callers were served", got, callers)
		}
	})
}

func TestOversizeBatchesOpenSinglyAndLetSmallOnesPass(t *testing.T) {
	large, small := zeros(sizedZstd, 2*pooledBytes), zeros(sizedZstd, pooledBytes/2)
	synctest.Test(t, func(t *testing.T) {
		g, release := newGate(), make(chan struct{})
		var opened atomic.Int32
		var callers sync.WaitGroup
		for range cap(g.pooled) + 2 {
			callers.Go(func() { must(g.open(large, func([]byte) error { opened.Add(1); <-release; return nil })) })
		}
		synctest.Wait()
		must(g.open(small, func([]byte) error { return nil }))
		if got := opened.Load(); got != 1 {
			t.Errorf("%d oversize batches are open", got)
		}
		close(release)
		callers.Wait()
	})
}

func TestOnlySoManyProducersWaitWithOversizeBatches(t *testing.T) {
	large, small := zeros(sizedZstd, 2*pooledBytes), zeros(sizedZstd, pooledBytes/2)
	validate := func(b Batch) error {
		_, err := Validate(slices.Clone(b), lax)
		return err
	}
	validating.oversize <- struct{}{}
	var waiting sync.WaitGroup
	for range maxOversizeWaiters {
		waiting.Go(func() { must(validate(large)) })
	}
	for validating.waiters.Load() < maxOversizeWaiters {
		time.Sleep(time.Millisecond)
	}
	if err := validate(large); !errors.Is(err, ErrBusy) {
		t.Errorf("one too many got %v", err)
	}
	if _, err := collect(large); errors.Join(err, validate(small)) != nil {
		t.Error("a reader, or a producer of a small batch, was turned away")
	}
	<-validating.oversize
	waiting.Wait()
	must(validate(large))
}

// A fault in a mapping reaches the gate as a panic.
func TestPanicFreesTheGate(t *testing.T) {
	g, fault := newGate(), errors.New("fault")
	for _, size := range []int{pooledBytes / 2, 2 * pooledBytes} {
		func() {
			defer func() {
				if recover() == nil || len(g.pooled)+len(g.oversize) > 0 {
					t.Errorf("%d bytes: the panic was lost or the gate is still held", size)
				}
			}()
			must(g.open(zeros(sizedZstd, size), func([]byte) error { panic(fault) }))
		}()
	}
}
