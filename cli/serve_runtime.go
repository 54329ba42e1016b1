package cli

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"kedge/config"
)

const (
	// A goroutine in a short system call, such as sendfile or a write to the page cache, keeps its scheduler slot. With
	// only one slot for each of a few cores, other connections wait behind it.
	minSchedulerSlots = 8
	// The heap is a few megabytes, which at Go's default would be collected all the time. memory.limit.bytes still holds.
	garbagePercent = 200
)

// tuneRuntime leaves alone what the environment has set.
func tuneRuntime() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), minSchedulerSlots))
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(garbagePercent)
	}
}

// limitMemory works out memory.limit.bytes if it is not set, and holds Go's collector to it unless GOMEMLIMIT has spoken.
func limitMemory(limit int64) (int64, error) {
	if fromEnvironment := debug.SetMemoryLimit(-1); limit == 0 && fromEnvironment < math.MaxInt64 {
		return max(fromEnvironment, config.MinMemory), nil
	}
	if limit == 0 {
		var machine unix.Sysinfo_t
		if err := unix.Sysinfo(&machine); err != nil {
			return 0, fmt.Errorf("find the machine's memory, since memory.limit.bytes is not set: %w", err)
		}
		limit = config.DefaultMemoryLimit(os.DirFS("/"), int64(machine.Totalram)*int64(machine.Unit))
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	return limit, nil
}
