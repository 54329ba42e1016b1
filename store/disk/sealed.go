package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"kedge/io/vfs"
)

// formatVersion is written after the magic number of every file of ours.
const formatVersion = 1

// ErrDamaged says that a file's checksum or layout is wrong.
var ErrDamaged = errors.New("damaged")

const (
	preambleSize = 6 // magic and version
	checksumSize = 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum is the CRC-32C that all our files use.
func Checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

// AppendPreamble appends a four-letter magic number and the format version.
func AppendPreamble(dst []byte, magic string) []byte {
	return binary.BigEndian.AppendUint16(append(dst, magic...), formatVersion)
}

// checkVersion takes bytes whose checksum holds, so an unknown version is a later release's and not damage.
func checkVersion(path string, preamble []byte) error {
	if version := binary.BigEndian.Uint16(preamble[4:]); version != formatVersion {
		return fmt.Errorf("%s has format version %d; install the newer kedge that wrote it", path, version)
	}
	return nil
}

// WriteSealed writes a small file whole, with a preamble and a checksum. It does not sync.
func (d *Disk) WriteSealed(name, magic string, body []byte) error {
	data := append(AppendPreamble(nil, magic), body...)
	return d.Check(vfs.WriteFile(d.fs, d.path(name), binary.BigEndian.AppendUint32(data, Checksum(data))))
}

// ReadSealed returns the body that WriteSealed was given, or an error that wraps ErrDamaged if it is not intact.
func (d *Disk) ReadSealed(name, magic string) ([]byte, error) {
	data, err := vfs.ReadFile(d.fs, d.path(name))
	if err != nil {
		return nil, d.Check(err)
	}
	end := len(data) - checksumSize
	if end < preambleSize || string(data[:len(magic)]) != magic || binary.BigEndian.Uint32(data[end:]) != Checksum(data[:end]) {
		return nil, fmt.Errorf("%s: %w", d.path(name), ErrDamaged)
	}
	return data[preambleSize:end], checkVersion(d.path(name), data)
}
