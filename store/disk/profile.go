package disk

import (
	"cmp"

	"kedge/sysctl"
)

// Profile is what a disk is on, and how kedge does I/O there.
type Profile struct {
	sysctl.Filesystem
	sysctl.Mount
}

func profileOf(path string, magic uint32, options Options) Profile {
	mount := options.Host.MountOf(path)
	chosen := sysctl.FilesystemOf(magic, mount)
	chosen.CheckpointInterval = cmp.Or(options.Settings.CheckpointIntervalOf(path), chosen.CheckpointInterval)
	return Profile{chosen, mount}
}

// Profile does not change while the disk is open.
func (d *Disk) Profile() Profile { return d.filesystem }

func (d *Disk) announce() {
	p := d.filesystem
	d.Logger.Info("disk online", "filesystem", p.Name, "id", d.Identity.Disk, "medium", p.Medium, "preallocate", p.Preallocate,
		"map", p.Map, "syncfs", p.SyncVolume, "wide_readahead", p.WideReadahead, "checkpoint_interval", p.CheckpointInterval)
}
