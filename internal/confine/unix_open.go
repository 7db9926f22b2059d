//go:build (linux || darwin || freebsd || netbsd || openbsd) && !containment_portable

package confine

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

// open opens name, and also returns the size of the file.
func (t *tree) open(name string, mode Mode, req Request) (*os.File, int64, error) {
	flag, mustNotBlock := req.Flag, req.Want.refuses(sys.Special)
	if mustNotBlock {
		flag |= neverBlock
	} else if req.Want == WantDirectory {
		flag |= unix.O_DIRECTORY
	}
	fd, err := t.openFD(name, mode, flag, req.Perm)
	if errors.Is(err, unix.EAGAIN) && req.Flag&unix.O_NONBLOCK == 0 && mustNotBlock {
		fd, err = t.openLeased(name, mode, flag, req.Perm)
	}
	switch {
	case errors.Is(err, unix.ENXIO), errors.Is(err, errOpenSocket):
		return nil, 0, fault.Wrap(fault.ErrNotRegular, err)
	case errors.Is(err, unix.EISDIR) && req.Want == WantRegular:
		return nil, 0, NotRegular(sys.Directory)
	case err != nil:
		return nil, 0, err
	}

	info := sys.Info{Kind: sys.Regular}
	if !req.Exclusive() {
		info, err = sys.Fstat(fd)
	}
	switch {
	case err != nil:
	case info.Kind == sys.Symlink && flag&unix.O_NOFOLLOW == 0:
		err = ErrNeedsResolve // O_PATH opens the link itself.
	case req.Want.refuses(info.Kind):
		err = NotRegular(info.Kind)
	case info.Kind == sys.Directory:
		defer sys.Release(fd)
		f, err := t.directoryFile(fd, info.ID, name, mode, req)
		return f, 0, err
	case mustNotBlock:
		// This takes neverBlock away. A descriptor from O_PATH has no such flags.
		if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETFL, req.Flag); errors.Is(err, unix.EBADF) {
			err = nil
		}
	case info.Kind == sys.Special:
		allowDeadlines(fd)
	}
	if err != nil {
		sys.Release(fd)
		return nil, 0, err
	}
	return os.NewFile(uintptr(fd), sys.Join(t.name, req.Name)), info.Size, nil
}

// openLeased waits, as a blocking open would, for the holder of a lease to give it
// up. Samba and NFS servers hold leases, and Linux breaks one after 45 seconds. It
// polls, because a blocking open would never return if a FIFO were swapped in.
func (t *tree) openLeased(name string, mode Mode, flag int, perm fs.FileMode) (fd int, err error) {
	deadline := time.Now().Add(2 * time.Minute)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if fi, err := t.stat(name, mode, name, true); err == nil && !fi.Mode().IsRegular() {
			return -1, NotRegular(sys.KindOf(fi))
		}
		time.Sleep(pause)
		if fd, err = t.openFD(name, mode, flag, perm); !errors.Is(err, unix.EAGAIN) || time.Now().After(deadline) {
			return fd, err
		}
	}
}

// allowDeadlines makes a FIFO non-blocking, as os.Open does, so that os.NewFile
// polls it and Close interrupts a Read. On macOS the poller cannot watch a FIFO.
func allowDeadlines(fd int) {
	var st unix.Stat_t
	if runtime.GOOS != "darwin" && runtime.GOOS != "ios" && unix.Fstat(fd, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFIFO {
		_ = unix.SetNonblock(fd, true)
	}
}

// directoryFile returns an os.File for the directory fd. One from os.NewFile would
// stat its entries later and by path, which a swap can lead outside, while one from
// os.Root does not. So os.Root makes a file, and fd takes the place of whatever it
// opened. Nothing but the file's name depends on os.Root having been right.
func (t *tree) directoryFile(fd int, id sys.ID, name string, mode Mode, req Request) (*os.File, error) {
	f, err := t.namedFile(id, name, mode, req)
	if err != nil {
		return nil, err
	}
	if err := replaceFD(fd, int(f.Fd())); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// namedFile lets os.Root make a file with the best name that it can: the caller's
// spelling, or else the name without links, or else ".".
func (t *tree) namedFile(id sys.ID, name string, mode Mode, req Request) (*os.File, error) {
	names := []string{req.Name, name}
	switch {
	case req.Want == WantDirectory: // ReadDir does not hand the file out.
		return t.std.OpenFile(".", openDirFlags, 0)
	case mode&resolved == 0:
		names = names[:1]
	case mode&Chroot != 0:
		// On gVisor, os.Root lets the kernel follow links. That is not how Chroot has
		// read them, so whether it succeeds would tell of the outside.
		names = names[1:]
	}
	for _, name := range names {
		if f := t.stdFile(name, id); f != nil {
			return f, nil
		}
	}
	if mode&resolved == 0 {
		return nil, ErrNeedsResolve
	}
	return t.std.OpenFile(".", openDirFlags, 0) // os.Root cannot pass an unreadable directory.
}

// stdFile returns os.Root's file for name, if that is the directory id.
func (t *tree) stdFile(name string, id sys.ID) *os.File {
	f, err := t.std.OpenFile(name, openDirFlags, 0)
	if err != nil {
		return nil
	}
	if info, err := sys.Fstat(int(f.Fd())); err != nil || info.ID != id {
		_ = f.Close()
		return nil
	}
	return f
}
