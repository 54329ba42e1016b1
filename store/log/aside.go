package log

import (
	"fmt"
	"path/filepath"

	"kedge/store/disk"
)

// asideName cuts a directory's name to leave room for what makes it unique.
func asideName(name string) string { return fmt.Sprintf("%.200s.%s.aside", name, disk.NewID()) }

// SaveAside durably copies the batches from an offset on into a new directory beside the log's, for a person to look at.
func (l *Log) SaveAside(offset int64) error {
	end := l.Extent().End
	if end.Offset <= offset {
		return nil
	}
	name := asideName(l.name)
	if err := l.disk.Mkdir(name); err != nil {
		return err
	}
	dir, file := l.disk.Dir(name), l.disk.File(filepath.Join(name, baseName(offset)+segmentSuffix))
	defer dir.Forget()
	defer file.Forget()
	err := file.Create()
	var chunk Chunk
	for next, size := offset, int64(0); err == nil && next < end.Offset; next, size = chunk.next, size+int64(len(chunk.data)) {
		if err = l.ReadChunk(&chunk, next, end); err == nil {
			err = file.WriteAt(chunk.data, size)
		}
	}
	if dir.Touch(); err == nil {
		err = l.disk.Sync(file, dir, l.disk.Root())
	}
	if err != nil {
		_ = l.disk.Discard(name) // the log still has it all
		return err
	}
	l.logger.Warn("set aside records that were written while the disk ran apart from the others", "first_offset", offset, "saved_in", name)
	return nil
}
