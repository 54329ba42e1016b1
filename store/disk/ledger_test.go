package disk

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kedge/config"
	"kedge/io/vfs"
	"kedge/io/vfs/simfs"
)

const testMagic = "TEST"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// reopenLedger starts a new process, and returns the ledger with its records as text.
func reopenLedger(machine *simfs.Machine, fault simfs.Fault) (*Ledger, []string, bool) {
	options := Options{FS: machine.Boot(fault), Logger: slog.New(slog.DiscardHandler), Settings: config.Default().Disks, MaxOpenFiles: 8}
	ledger, contents, err := must(lock("/d", options)).OpenLedger("notes", testMagic, 0)
	check(err)
	var records []string
	for _, record := range contents.Records {
		records = append(records, string(record))
	}
	return ledger, records, contents.Damaged
}

func ledgerOf(records ...string) (*simfs.Machine, *Ledger) {
	machine := simfs.New(1, "d")
	ledger, _, _ := reopenLedger(machine, nil)
	check(ledger.Restart([]byte(records[0])))
	for _, record := range records[1:] {
		check(ledger.Append([]byte(record)))
	}
	return machine, ledger
}

func TestLedgerTellsDamageFromATornWrite(t *testing.T) {
	for spoilt, want := range map[string]struct {
		records []string
		damaged bool
	}{
		"one":   {[]string{"two", "three"}, true},
		"two":   {[]string{"one", "three"}, true},
		"three": {[]string{"one", "two"}, false},
	} {
		machine, ledger := ledgerOf("one", "two", "three")
		half := ledger.current
		at := strings.Index(string(must(vfs.ReadFile(ledger.disk.fs, half.path))), spoilt)
		must(half.file.WriteAt([]byte("?"), int64(at)))
		if _, records, damaged := reopenLedger(machine, nil); !slices.Equal(records, want.records) || damaged != want.damaged {
			t.Errorf("with %q spoilt: %q, damaged %v", spoilt, records, damaged)
		}
	}
}

func TestLedgerIgnoresARecordInsideAPayload(t *testing.T) {
	forged := appendRecord(nil, testMagic, recordHeader{salt: 1, lap: 1, sequence: 2}, []byte("forged"))
	machine, ledger := ledgerOf("one", "padding"+string(forged))
	must(ledger.current.file.WriteAt([]byte("?"), 2*recordHeaderSize+4))
	if _, records, _ := reopenLedger(machine, nil); !slices.Equal(records, []string{"one"}) {
		t.Errorf("got %q", records)
	}
}

func TestRestartLeavesOnlyTheSnapshot(t *testing.T) {
	machine, ledger := ledgerOf("one", "two")
	large := strings.Repeat("x", 2*minLedgerSize)
	if ledger.Fits([]byte(large)) {
		t.Error("a record fits that is larger than the file")
	}
	check(ledger.Restart([]byte(large)))
	check(ledger.Append([]byte("three")))
	if _, records, damaged := reopenLedger(machine, nil); !slices.Equal(records, []string{large, "three"}) || damaged {
		t.Errorf("got %d records, damaged %v", len(records), damaged)
	}
}

func TestOlderLapOutlivesANewerOneThatIsOnlyInTheCache(t *testing.T) {
	for name, interrupt := range map[string]func(*Ledger, []byte) error{"SIGKILL before the sync": (*Ledger).jot, "failed sync": (*Ledger).Append} {
		for seed := range uint64(20) {
			machine := simfs.New(seed, "d")
			var syncErr error
			ledger, _, _ := reopenLedger(machine, func(op simfs.Op, _ string) error {
				if op == simfs.Sync {
					return syncErr
				}
				return nil
			})
			check(errors.Join(ledger.Restart([]byte("one")), ledger.disk.Sync(ledger.disk.root)))
			syncErr = syscall.EIO
			ledger.Turn()
			_ = interrupt(ledger, []byte("two"))

			ledger, _, _ = reopenLedger(machine, nil)
			check(ledger.Release()) // as a Restart begins
			machine.PowerCut()
			if _, records, _ := reopenLedger(machine, nil); len(records) == 0 {
				t.Fatalf("%s, seed %d: both laps are gone", name, seed)
			}
		}
	}
}

func TestReleaseThatIsOnlyInTheCacheIsDoneAgain(t *testing.T) {
	for seed := range uint64(40) {
		machine := simfs.New(seed, "d")
		ledger, _, _ := reopenLedger(machine, nil)
		check(errors.Join(ledger.Restart([]byte("one")), ledger.Append([]byte("two")), ledger.disk.Sync(ledger.disk.root)))
		ledger.Turn()
		check(ledger.Append([]byte("new")))
		must(ledger.idle.file.WriteAt(make([]byte, saltSize), preambleSize)) // a Release that is killed before its sync

		// The next lap begins over the old one, and the power goes before it is synced.
		ledger, _, _ = reopenLedger(machine, nil)
		check(ledger.Release())
		ledger.Turn()
		check(ledger.jot([]byte("end")))
		machine.PowerCut()
		if _, records, damaged := reopenLedger(machine, nil); damaged || records[0] != "new" {
			t.Fatalf("seed %d: got %q, damaged %v", seed, records, damaged)
		}
	}
}

func TestJotIsReplacedByTheNextRecord(t *testing.T) {
	machine, ledger := ledgerOf("one")
	check(ledger.jot([]byte("a long note")))
	check(ledger.Append([]byte("two")))
	check(ledger.jot([]byte("note")))
	if _, records, damaged := reopenLedger(machine, nil); !slices.Equal(records, []string{"one", "two", "note"}) || damaged {
		t.Errorf("got %q, damaged %v", records, damaged)
	}
}

func FuzzLedger(f *testing.F) {
	round := appendDurable(appendRedo(nil, Key{Partition: 1}, Redo{Data: []byte("batch")}), Key{}, 7)
	f.Add(appendRecord(appendRecord(nil, testMagic, recordHeader{1, 1, 0}, round), testMagic, recordHeader{1, 1, 1}, nil))
	f.Add(round)
	f.Add(new(checkpointer).encode(map[Key][]byte{{}: []byte("state")}))
	f.Fuzz(func(t *testing.T, data []byte) {
		recovery := Recovery{copies: make(map[Key]*Remains)}
		_ = recovery.addRound(data)
		_, _ = recovery.addCheckpoint(data)
		lap := lapContents{half: new(half)}
		if len(data) < recordHeaderSize || lap.parse(data, testMagic) != nil {
			return
		}
		if size := len(slices.Concat(lap.records...)) + len(lap.records)*recordHeaderSize; size > len(data) {
			t.Errorf("%d bytes of records came out of %d", size, len(data))
		}
	})
}

func TestLedgerOutlivesABitFlippedInItsSalt(t *testing.T) {
	machine, ledger := ledgerOf("one", "two")
	must(ledger.current.file.WriteAt([]byte{byte(ledger.salt) ^ 4}, preambleSize+saltSize-1))
	if _, records, damaged := reopenLedger(machine, nil); !slices.Equal(records, []string{"one", "two"}) || damaged {
		t.Errorf("got %q, damaged %v", records, damaged)
	}
}

func TestZeroedStartIsNotTakenForARelease(t *testing.T) {
	machine, ledger := ledgerOf("one", "two")
	must(ledger.current.file.WriteAt(make([]byte, recordHeaderSize), 0))
	if _, _, damaged := reopenLedger(machine, nil); !damaged {
		t.Error("no damage was seen")
	}
}
