package store_test

import (
	"runtime"
	"testing"
	"weak"
)

// A disk's mount has its ledgers' buffers, and the state of every copy.
func TestALostDiskIsLetGoOf(t *testing.T) {
	for _, retired := range []bool{false, true} {
		onDisks(t, 3, func(r *rig) {
			r.boot()
			name := r.create("t", 3)
			r.put(name, 1, 1)
			id, mounted := r.disk(0).ID, weak.Make(r.disk(0).Online)
			r.lose(0)
			if retired {
				r.must(r.RetireDisk(id))
			} else {
				r.mend(0)
			}
			r.sleep(aMoment)
			r.put(name, 1, 1)
			if runtime.GC(); mounted.Value() != nil {
				t.Errorf("it is still in memory; it was retired: %t", retired)
			}
		})
	}
}
