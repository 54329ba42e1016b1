package disk

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"syscall"

	"kedge/io/vfs"
)

// ErrBlank says that a directory is missing or has never been a broker's.
var ErrBlank = errors.New("no kedge data here")

const (
	identityName  = "disk.id"
	identityMagic = "KDGD"
	// spareIdentityName is a second copy, since nothing else could tell whose the disk is.
	spareIdentityName = "disk.id.spare"
)

// What Kafka or kedge leaves in a data directory, once it is past its identity.
var (
	brokerFile   = regexp.MustCompile(`^(meta\.properties|(catalog-[ab]|journal|checkpoint)\.[01])$`)
	partitionDir = regexp.MustCompile(`^[a-zA-Z0-9._-]+-[0-9]+$`)
)

// ID names a cluster, disk or topic.
type ID [16]byte

// NewID draws a random ID.
func NewID() (id ID) {
	// Like Kafka, avoid ids whose base64 form starts with a dash, which its tools would take for a flag.
	const dash = 62
	for id == (ID{}) || id[0]>>2 == dash {
		rand.Read(id[:])
	}
	return id
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("id %q has the wrong length", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// Identity tells a disk from the mount point that it happens to be on.
type Identity struct {
	Cluster, Disk ID
}

func (d *Disk) readIdentity() (Identity, error) {
	var identity Identity
	body, err := d.ReadSealed(identityName, identityMagic)
	if isLost(err) {
		if spare, spareErr := d.ReadSealed(spareIdentityName, identityMagic); !isLost(spareErr) {
			body, err = spare, spareErr
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return identity, d.whyUnidentified()
	case err != nil:
		return identity, err
	case len(body) != 2*len(ID{}):
		return identity, fmt.Errorf("%s: %w", d.path(identityName), ErrDamaged)
	}
	return Identity{Cluster: ID(body), Disk: ID(body[len(ID{}):])}, nil
}

func isLost(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) }

// mendIdentity writes whichever copy is missing or damaged.
func (d *Disk) mendIdentity() error {
	for _, name := range []string{identityName, spareIdentityName} {
		_, err := d.ReadSealed(name, identityMagic)
		if isLost(err) {
			err = d.Insist(func() error { return d.writeIdentity(name) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Disk) whyUnidentified() error {
	names, err := d.fs.List(d.Path)
	if err != nil {
		return err
	}
	for _, name := range names {
		if brokerFile.MatchString(name) || partitionDir.MatchString(name) {
			return fmt.Errorf("it has no %s but holds %q, which may be another broker's; give kedge a directory of its own",
				identityName, name)
		}
	}
	return ErrBlank
}

// Format makes a blank directory, and its parents, into a new disk of the cluster.
func Format(path string, cluster ID, options Options) (*Disk, error) {
	if err := makeDurableDir(options.FS, path); err != nil {
		return nil, err
	}
	d, err := lock(path, options)
	if err != nil {
		return nil, err
	}
	// Another process may have come and gone since the caller looked.
	if _, err = d.readIdentity(); errors.Is(err, ErrBlank) {
		d.Identity = Identity{Cluster: cluster, Disk: NewID()}
		err = d.mendIdentity()
	} else if err == nil {
		err = vfs.ErrLocked
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	d.identified.Store(true)
	return d, nil
}

// writeIdentity goes by way of a rename, so that a power cut leaves the directory blank or identified.
func (d *Disk) writeIdentity(name string) error {
	const draft = identityName + ".new"
	if err := d.WriteSealed(draft, identityMagic, append(d.Identity.Cluster[:], d.Identity.Disk[:]...)); err != nil {
		return err
	}
	if err := vfs.SyncPath(d.fs.Open, d.path(draft)); err != nil {
		return err
	}
	if err := d.fs.Rename(d.path(draft), d.path(name)); err != nil {
		return err
	}
	return d.lock.Sync()
}

func makeDurableDir(files vfs.FS, path string) error {
	parent := filepath.Dir(path)
	err := files.Mkdir(path)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = makeDurableDir(files, parent); err == nil {
			err = files.Mkdir(path)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A directory that exists may be just as new. A parent that we may not read, or on a read-only image, is not.
	if err := vfs.SyncPath(files.OpenDir, parent); !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) {
		return err
	}
	return nil
}
