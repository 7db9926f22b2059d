package jail

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/sys"
)

// A dirProbe finds out how a directory treats names, without listing it. It needs
// only the permission to search. It moves from one directory to the next, so that
// asking about every component of a path costs no more than walking the path.
type dirProbe struct {
	dir   *os.File
	trail []sys.ID // the directories from the top down to dir

	// storesBytes is set if dir is on a file system that has no short names and keeps
	// trailing dots and bytes that are not UTF-8. It may still fold letter case.
	storesBytes bool
	isLocal     bool // no network client answers for that file system from a cache
}

// moveTo goes to the directory at component i of path.
func (p *dirProbe) moveTo(path *realPath, i int) error {
	shared := min(len(p.trail), i+1)
	for shared > 0 && p.trail[shared-1] != path.components[shared-1].id {
		shared--
	}
	if shared == len(p.trail) && shared == i+1 {
		return nil
	}
	err := p.walk(path.components[:i+1], shared)
	if err != nil && shared > 0 {
		err = p.walk(path.components[:i+1], 0) // Two directories can have one number.
	}
	if err != nil {
		p.close()
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return sys.ErrChanged
	}
	return err
}

// walk climbs to the last of the shared components, and then enters the others.
func (p *dirProbe) walk(components []component, shared int) error {
	steps := slices.Repeat([]string{".."}, len(p.trail)-shared)
	if p.trail = p.trail[:shared]; shared == 0 {
		steps = nil
	}
	for _, c := range components[shared:] {
		steps, p.trail = append(steps, c.name), append(p.trail, c.id)
	}
	for _, name := range steps {
		from := int(p.dir.Fd())
		if name == "" {
			from, name = unix.AT_FDCWD, "/"
		}
		fd, err := -1, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			fd, err = unix.Openat(from, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		}
		if err != nil {
			return err
		}
		_ = p.dir.Close() // Closing a nil file does nothing.
		p.dir = os.NewFile(uintptr(fd), name)
	}
	return p.classify()
}

// classify looks up the type of the file system. 9p gives the type that the server
// has for this very directory. That does decide which names there are, but the
// missing block device shows that the answers to lookups may be stale.
func (p *dirProbe) classify() error {
	p.storesBytes, p.isLocal = false, false
	var stat unix.Statfs_t
	if unix.Fstatfs(int(p.dir.Fd()), &stat) != nil {
		return nil // The listing will tell.
	}
	needsDevice := false
	switch uint32(stat.Type) { //nolint:unconvert // The field's type depends on the processor.
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC:
		needsDevice = true
	case unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
	default:
		return nil
	}
	fi, err := p.dir.Stat()
	if err != nil {
		return err
	}
	if sys.InfoOf(fi).ID != p.trail[len(p.trail)-1] {
		return sys.ErrChanged
	}
	p.storesBytes = true
	p.isLocal = !needsDevice || unix.Major(uint64(fi.Sys().(*syscall.Stat_t).Dev)) != 0 //nolint:unconvert // As above.
	return nil
}

// findsExactly returns nil if the directory has an entry name and finds it under no
// other spelling, and ENOENT if it has no such entry. These file systems ignore
// nothing unless they ignore letter case, so a lookup of the other case settles it.
func (p *dirProbe) findsExactly(name string) error {
	otherCase := []byte(name)
	i := strings.IndexFunc(name, func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' })
	if !p.isLocal || i < 0 {
		return errCannotSay
	}
	otherCase[i] ^= 'a' - 'A'
	lstat := func(name string) (stat unix.Stat_t, err error) {
		err = unix.Fstatat(int(p.dir.Fd()), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		return stat, err
	}
	before, err := lstat(name)
	if err != nil {
		return err
	}
	other, otherErr := lstat(string(otherCase))
	after, err := lstat(name)
	heldStill := err == nil && after.Ino == before.Ino && after.Ctim == before.Ctim
	if heldStill && (errors.Is(otherErr, unix.ENOENT) || otherErr == nil && other.Ino != before.Ino) {
		return nil
	}
	return errCannotSay
}

func (p *dirProbe) close() {
	_ = p.dir.Close()
	*p = dirProbe{}
}
