package extract

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"sync"
	"sync/atomic"

	"github.com/containment/containment/internal/confine"
)

const (
	// Syncing the whole file system is about twice as fast for a large tree. But it waits
	// for the data of every other program too, so up to this many entries are synced one by one.
	maxSingleSyncs = 1000

	// A file system commits the files whose syncs overlap together.
	syncHelpers = 32
)

// syncing counts the files that are being synced. All extractions of the process share the
// helpers, since each of those holds a descriptor.
var syncing atomic.Int32

// flushFile is a variable so that tests can make it fail on another goroutine.
var flushFile = confine.Flush

// syncStaged puts the staged tree on the disk.
func (d *destination) syncStaged() error {
	return d.sync(d.staged, func(flush func(name string, isDir bool) error) error {
		return d.home.WalkDir(d.staging, func(name string, e fs.DirEntry, err error) error {
			select {
			case <-d.ctx.Done():
				return d.ctx.Err()
			default:
			}
			if err != nil || !e.IsDir() && !e.Type().IsRegular() { // A link is synced with its directory.
				return err
			}
			if err = flush(name, e.IsDir()); errors.Is(err, fs.ErrPermission) && !e.IsDir() {
				if fi, _ := e.Info(); fi != nil && !confine.CanOpenToFlush(fi.Mode()) {
					return nil // It was synced before it was closed.
				}
			}
			return err
		})
	})
}

// syncChanged puts the directories with new entries on the disk, and the parents of the
// destination, which may be new.
func (d *destination) syncChanged() error {
	for dir := path.Dir(d.name); dir != "."; dir = path.Dir(dir) {
		d.changed[dir] = true
	}
	syncAll := sync.OnceValue((*confine.Root)(d.home).SyncFileSystem)
	return d.sync(len(d.changed), func(flush func(name string, isDir bool) error) error {
		for dir := range d.changed {
			// A directory that cannot be read has no sync of its own, and only Linux has another way.
			err := flush(dir, true)
			if errors.Is(err, fs.ErrPermission) {
				err = syncAll()
			}
			if unlessGone(err) != nil && !errors.Is(err, errors.ErrUnsupported) {
				return err
			}
		}
		return nil
	})
}

// sync makes home durable, and so many entries below it, for each of which list calls flush.
func (d *destination) sync(entries int, list func(flush func(name string, isDir bool) error) error) error {
	if d.noSync {
		return nil
	}
	home := (*confine.Root)(d.home)
	if entries > maxSingleSyncs && home.TrustsSyncFileSystem() {
		if err := home.SyncFileSystem(); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return patiently(syncHelpers, func(helpers int) error {
		var (
			running sync.WaitGroup
			failed  atomic.Pointer[error]
		)
		finish := func(f *os.File) {
			if err := cmp.Or(flushFile(f), f.Close()); err != nil {
				failed.Store(&err)
			}
			syncing.Add(-1)
		}
		// Only this goroutine opens files, since its thread may act as another user.
		err := list(func(name string, isDir bool) error {
			f, err := home.OpenToFlush(name, isDir)
			switch {
			case f == nil:
			case int(syncing.Add(1)) > helpers:
				finish(f)
			default:
				running.Go(func() { finish(f) })
			}
			return err
		})
		running.Wait()
		// A failed sync comes first, so that it is never repeated: the second would succeed.
		if failure := failed.Load(); failure != nil {
			return asServersFault(*failure)
		} else if err != nil {
			return err
		}
		return home.SyncTop()
	})
}
