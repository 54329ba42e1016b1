package harness

import (
	"bytes"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A Footprint is what a process holds.
type Footprint struct{ Descriptors, Mappings, AnonymousKiB int }

// Sample raises each figure to the process's. One that has ended adds nothing.
func (f *Footprint) Sample(pid int64) {
	descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	mappings, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	var anonymous int
	_, rest, _ := bytes.Cut(status, []byte("RssAnon:"))
	_, _ = fmt.Sscan(string(rest), &anonymous)
	f.Descriptors, f.Mappings = max(f.Descriptors, len(descriptors)), max(f.Mappings, bytes.Count(mappings, []byte("\n")))
	f.AnonymousKiB = max(f.AnonymousKiB, anonymous)
}

// ProcessorTime is what a process has used, or zero if it has ended.
func ProcessorTime(pid int64) time.Duration {
	const wholeProcess = 2 // as clock_getcpuclockid(3) makes its ids
	var used unix.Timespec
	_ = unix.ClockGettime(^int32(pid)<<3|wholeProcess, &used)
	return time.Duration(used.Nano())
}
