package walk

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Path walks a path that is absolute or relative to the working directory. If
// opt.Root is set, it must land there or below. The Walk is never nil; after an
// error it stands where it stopped.
func Path(path string, opt Options) (*Position, error) {
	w := &Position{opt: opt, stepwise: opt.Visit != nil}
	w.reset("", sys.Info{})
	defer w.cursor.Close()
	volume, rest, err := parsePath(path)
	if err != nil {
		return w, err
	}
	if rest[0] != '/' {
		rest, err = w.startAtWorkingDir(rest)
	} else if name, ok := w.leapToRoot(rest); ok {
		rest = name
	} else {
		err = w.startAtTop(volume)
	}
	if err != nil {
		return w, w.fail(err)
	}
	return w, w.run(rest)
}

// Name walks a result of ParseName from root. It must be inside after each of
// its components.
func Name(root sys.Origin, name string, opt Options) (*Position, error) {
	w, err := walkName(root, name, opt, opt.Visit != nil)
	if errors.Is(err, errLeapt) {
		return walkName(root, name, opt, true)
	}
	return w, err
}

func walkName(root sys.Origin, name string, opt Options, stepwise bool) (*Position, error) {
	w := &Position{opt: opt, named: true, origin: root, stepwise: stepwise}
	w.reset("", sys.Info{})
	defer w.cursor.Close()
	if err := w.startAtRoot(); err != nil {
		return w, w.fail(err)
	}
	return w, w.run(name)
}

func (w *Position) startAtRoot() error {
	w.cursor.Start(w.origin)
	info, err := w.cursor.Lookup(".")
	if err != nil {
		return err
	}
	if !info.ID.Known() {
		return errNoIdentity
	}
	w.reset("", info)
	w.opt.Root, w.root, w.top().searched = info.ID, 0, true
	return nil
}

// errNoIdentity refuses a root that could not be told from other directories.
var errNoIdentity = fault.Because(fault.ErrBadRoot, "its file system does not number its files")

func (w *Position) startAtTop(volume string) error {
	if onWindows && volume == "" {
		volume = w.cursor.Volume() // A target like `\x` stays on the link's volume.
	}
	// Merely touching a share sends credentials to its host.
	known := func(share string) bool { return strings.EqualFold(share, volume) }
	if pathtext.IsShare(volume) && !w.opt.Trusted && !slices.ContainsFunc(w.opt.Shares, known) {
		return fault.ErrEscapes
	}
	w.cursor.Start(sys.Top(volume))
	// A sandbox may hide the top and still show what is below it.
	info, _ := w.cursor.Lookup(".")
	info.Kind = sys.Directory
	w.reset(volume, info)
	w.arrive()
	return nil
}

// startAtWorkingDir starts in the directory itself, as the kernel does: its
// ancestors need not be searchable. It returns the path to read from there.
func (w *Position) startAtWorkingDir(path string) (string, error) {
	dir, err := syscall.Getwd()
	if err != nil {
		// It may be too long for getcwd. os.Getwd copes, but may spell it with links.
		if dir, err = os.Getwd(); err != nil {
			return "", fault.StripPath(err)
		}
		return dir + "/" + path, w.startAtTop("")
	}
	w.reset("", sys.Info{Kind: sys.Directory})
	for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
		w.append(name, sys.Info{Kind: sys.Directory})
	}
	i := len(w.levels)
	climb(sys.WorkingDir(dir), func(info sys.Info) bool {
		i--
		w.levels[i].Info = info
		if info.ID.Is(w.opt.Root) {
			w.root = i
		}
		return i > 0
	})
	w.cursor.Start(sys.WorkingDir(dir))
	return path, nil
}

// climb yields a directory and then its ancestors, as far as they can be seen.
func climb(from sys.Origin, yield func(sys.Info) bool) {
	var c sys.Cursor
	c.Start(from)
	defer c.Close()
	for below := (sys.ID{}); ; c.Enter("..") {
		info, err := c.Lookup(".")
		if err != nil || info.ID == below || !yield(info) {
			return
		}
		below = info.ID
	}
}

// aboveRoot reports whether id is one of the root's ancestors.
func (w *Position) aboveRoot(id sys.ID) bool {
	if w.ancestors == nil {
		climb(w.origin, func(info sys.Info) bool {
			w.ancestors = append(w.ancestors, info.ID)
			return true
		})
	}
	return slices.ContainsFunc(w.ancestors, id.Is)
}

const onWindows = runtime.GOOS == "windows"

// parsePath is parse for a path as a program gives it to the OS.
func parsePath(path string) (volume, rest string, err error) {
	if err := pathtext.Check(path); err != nil {
		return "", "", err
	}
	if onWindows && !pathtext.IsVerbatim(path) {
		// Windows itself says what `C:x`, `\x`, `NUL` and `x.` stand for.
		slash := pathtext.EndsInSlash(path)
		if path, err = filepath.Abs(path); err != nil {
			return "", "", fault.Wrap(fault.ErrInvalidName, err)
		}
		if slash {
			path += `\`
		}
	}
	volume, rest, err = pathtext.ParseTyped(path)
	if err != nil {
		return "", "", fault.Wrap(fault.ErrInvalidName, err)
	}
	return volume, rest, nil
}

// Volume returns the volume that path is spelled on, or "".
func Volume(path string) string {
	volume, _, _ := parsePath(path)
	return volume
}
