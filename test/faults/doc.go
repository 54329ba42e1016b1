// Package faults watches the built broker's system calls, and cuts the power
// to real XFS and ext4 file systems under it, or kills, hangs and fills them. It
// also besieges the broker, comes to it as a stranger, and soaks it in all of its work and faults at once.
//
// It needs root, loop devices, strace, iproute2, xfsprogs and e2fsprogs.
package faults
