package main

import (
	"context"
	"io/fs"
	"path"

	"golang.org/x/net/webdav"

	"github.com/containment/containment"
)

// fileSystem is a webdav.FileSystem on a Root that was opened with Chroot. Its errors
// go through OSError, because package webdav calls os.IsNotExist, which does not unwrap.
//
// path.Clean is no guard here. It gives a name the meaning that WebDAV and its locks
// give it, in which a file may be copied over "docs/".
type fileSystem struct{ root *containment.Root }

func (f fileSystem) Mkdir(_ context.Context, name string, perm fs.FileMode) error {
	return containment.OSError(f.root.Mkdir(path.Clean(name), perm))
}

func (f fileSystem) OpenFile(_ context.Context, name string, flag int, perm fs.FileMode) (webdav.File, error) {
	file, err := f.root.OpenFile(path.Clean(name), flag, perm)
	if err != nil {
		return nil, containment.OSError(err)
	}
	return file, nil
}

func (f fileSystem) RemoveAll(_ context.Context, name string) error {
	return containment.OSError(f.root.RemoveAll(path.Clean(name)))
}

func (f fileSystem) Rename(_ context.Context, oldname, newname string) error {
	return containment.OSError(f.root.Rename(path.Clean(oldname), path.Clean(newname)))
}

func (f fileSystem) Stat(_ context.Context, name string) (fs.FileInfo, error) {
	info, err := f.root.Stat(path.Clean(name))
	return info, containment.OSError(err)
}
