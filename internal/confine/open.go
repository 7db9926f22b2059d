package confine

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

func checkPerm(perm fs.FileMode) error {
	if perm&^fs.ModePerm != 0 {
		return fault.Because(fs.ErrInvalid, "unsupported file mode: only the bits 0o777 may be set")
	}
	return nil
}

// Open opens a file, and also returns its size.
func (r *Root) Open(req Request) (f *os.File, size int64, err error) {
	if err := checkPerm(req.Perm); err != nil {
		return nil, 0, err
	}
	// Opening a device or a FIFO for writing has effects of its own, so look first.
	if req.Want == WantRegular && req.Flag != os.O_RDONLY && !req.Exclusive() {
		if fi, err := r.Stat(req.Name, KeepFinal); sys.IsServerFault(err) {
			return nil, 0, err
		} else if err == nil {
			switch kind := sys.KindOf(fi); {
			case kind == sys.Symlink && req.Flag&ONoFollow != 0:
				return nil, 0, syscall.ELOOP
			case kind != sys.Symlink && kind != sys.Regular:
				return nil, 0, NotRegular(kind)
			}
		}
	}
	slash := pathtext.EndsInSlash(req.Name)
	if slash || r.mode&NoLinks != 0 {
		req.Flag &^= ONoFollow // The kernel ignores it, or ErrSymlink says more.
	}
	use := FollowFinal
	switch {
	case req.Exclusive() && slash && pathtext.EndsInEntry(req.Name):
		return nil, 0, r.At(req.Name, KeepFinal, func(Entry) error { return syscall.EISDIR })
	case req.Exclusive(), req.Flag&ONoFollow != 0:
		use = KeepFinal
	case req.Flag&os.O_CREATE != 0:
		use = createFinal
	}
	mode := r.mode
	if req.Flag&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND) == 0 {
		mode |= Unreserved
	}
	err = r.do(req.Name, mode, use, func(name string, mode Mode) (err error) {
		if mode&resolved != 0 && mode&Chroot != 0 && r.neverLeaves(req.Name) {
			mode &^= Chroot // Chroot made no difference, so a directory may be named as typed.
		}
		f, size, err = r.tree.open(name, mode, req)
		return err
	})
	if req.Flag&os.O_CREATE != 0 {
		err = r.BlameRoot(err)
	}
	return f, size, err
}

func (r *Root) neverLeaves(name string) bool {
	name, errName := pathtext.ParseName(name, true)
	base, errBase := r.base()
	return errName == nil && errBase == nil && base.NeverLeaves(name)
}

// ReadAll reads f to its end. size is how long it is expected to be.
func ReadAll(f *os.File, size int64) ([]byte, error) {
	// One byte more shows the end without growing. A sparse file can claim any
	// size, and files in /proc claim none and must be read in large pieces.
	const least, most = 512, math.MaxInt32 / 2
	data := make([]byte, 0, max(least, min(size, most)+1))
	for {
		n, err := f.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		if err != nil {
			return data, err
		}
		data = slices.Grow(data, 1)
	}
}
