package store_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"kedge/io/vfs"
	"kedge/store"
	"kedge/store/batch"
	"kedge/store/disk"
	"kedge/store/partition"
)

var seeds = flag.Uint64("seeds", 8, "how many seeds each model of disks that come and go runs")

// A gamble is a box whose disks come and go at random, with a partition of one, two and three copies.
type gamble struct {
	*rig
	random *rand.Rand
	names  []partition.Name
}

// gambles plays some seeds that are known to reach a rare state, and then the first few.
func gambles(t *testing.T, disks int, rare []uint64, play func(*gamble)) {
	for seed := range *seeds {
		rare = append(rare, seed)
	}
	for _, seed := range rare {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			onDisks(t, disks, func(r *rig) {
				r.stateDir = stateDir
				r.boot()
				play(&gamble{r, rand.New(rand.NewPCG(seed, 0)), []partition.Name{r.create("one", 1), r.create("two", 2), r.create("three", 3)}})
			})
		})
	}
}

func (g *gamble) offerAll() {
	for _, p := range g.names {
		_, _ = g.offer(p, batch.Record{}) // which checks the offset, if the partition has a disk
	}
}

// contents joins those files of some disks whose paths have any of the marks.
func (g *gamble) contents(numbers []int, marks ...string) (all []byte) {
	for _, number := range numbers {
		fault, _ := g.faults.LoadAndDelete(dir(number))
		for _, path := range g.tree(dir(number)) {
			if slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(path, mark) }) {
				data, err := vfs.ReadFile(g.files, path)
				g.must(err)
				all = append(all, bytes.TrimRight(data, "\x00")...)
			}
		}
		if fault != nil {
			g.faults.Store(dir(number), fault)
		}
	}
	return all
}

// settle brings back every disk but the retired, and wants each record served, unless it is excused.
func (g *gamble) settle(retired []int, excused func(key string) bool) {
	g.stop()
	g.boot(retired...)
	g.sleep(2 * failoverTime)
	for _, s := range store.Shortfalls(g.Disks()) {
		if s.Awaited != nil || s.InSync < min(s.Wanted, len(g.settings.LogDirs)-len(retired)) {
			g.t.Errorf("with every disk back, it lacks %v", s)
		}
	}
	for _, p := range g.names {
		g.put(p, 1, 100)
		for offset, want := range g.told[p] {
			if got, err := g.keyAt(p, offset); got != want && (got != "" || errors.Is(err, disk.ErrOffline) || !excused(want)) {
				g.t.Errorf("offset %d of %s has %q (%v), want %q", offset, p.Dir(), got, err, want)
			}
		}
	}
}

func TestBootsOnAnyDisksReuseNoOffsetAndDeleteNoRecord(t *testing.T) {
	gambles(t, 3, []uint64{388, 2644}, func(g *gamble) {
		for range 8 {
			g.offerAll()
			g.sleep(time.Duration(1+g.random.IntN(3)) * time.Minute)
			g.offerAll() // these are only in the journal
			g.crash(g.machine.PowerCut)
			missing := g.random.Perm(3)[:g.random.IntN(3)]
			g.t.Log("booting without", missing)
			g.boot(missing...)
			g.sleep(failoverTime)
		}
		g.settle(nil, g.setAside)
	})
}

func (g *gamble) setAside(key string) bool {
	return bytes.Contains(g.contents([]int{0, 1, 2}, ".aside/", ".forked/journal"), []byte(key))
}

func TestLateDisksDeleteNoRecord(t *testing.T) {
	gambles(t, 3, []uint64{513}, func(g *gamble) {
		for range 6 {
			g.offerAll()
			g.sleep(time.Duration(1+g.random.IntN(3)) * time.Minute)
			g.crash(g.machine.PowerCut)
			missing := g.random.Perm(3)[:1+g.random.IntN(2)]
			g.t.Log("booting without", missing)
			g.boot(missing...)
			g.offerAll()
			g.sleep(time.Duration(g.random.IntN(3)) * failoverTime)
			g.offerAll()
			g.t.Log("mending", missing[0])
			if g.mend(missing[0]); len(g.Outranked()) > 0 {
				g.stop()
				g.boot(missing[1:]...)
			}
		}
		g.settle(nil, g.setAside)
	})
}
