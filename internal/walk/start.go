package walk

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// Options adjust a walk.
type Options struct {
	NoFollow bool     // A final link is not followed, unless a slash comes after it.
	NoLinks  bool     // A link that would be followed is ErrSymlink.
	Chroot   bool     // The root is "/". This is for Name only.
	Trusted  bool     // Magic links are followed by their text, and any share is touched.
	Shares   []string // These network shares may be touched, besides that of the base.

	// Revalidate makes an NFS client ask the server about each directory on the way.
	Revalidate bool

	// Visit is called after each component, and stops the walk with an error. For
	// a link, the walk still stands in the link's directory.
	Visit func(*Position, Step) error
}

// A Step is one component of the input or of a link's target.
type Step struct {
	Component string
	Typed     bool   // part of the input, and not of a target
	Target    string // set for a link that is followed
	Failed    bool   // the walk ends here, and has not moved
}

// IsAbsoluteLink reports whether the step is a link whose target starts at the top.
func (s Step) IsAbsoluteLink() bool {
	return s.Target != "" && (os.IsPathSeparator(s.Target[0]) || filepath.IsAbs(s.Target))
}

// A LookupError means that a path has no meaning, at a place where the caller may
// know why. It matches ErrUnresolved. The other errors of a walk are
// ErrInvalidName, ErrEscapes, ErrSymlink, faults of the server, and Visit's own.
type LookupError struct {
	Cause  error // what the OS would answer
	reason error
}

func (e *LookupError) Error() string { return e.reason.Error() }
func (e *LookupError) Unwrap() error { return e.reason }

// OSCause returns what the OS would answer in place of a LookupError, and any other
// error as it is.
func OSCause(err error) error {
	var lookup *LookupError
	if errors.As(err, &lookup) {
		return lookup.Cause
	}
	return err
}

// Path walks a path that is absolute or relative to the working directory, and may
// land anywhere. The Position is never nil: after an error it is where the walk
// stopped.
func Path(path string, opt Options) (*Position, error) { return Base{}.Contains(path, opt) }

// Contains is Path for a path that must land on b or below it.
func (b Base) Contains(path string, opt Options) (*Position, error) {
	return b.attempt(opt, func(w *walker) error {
		w.reset("", sys.Info{})
		volume, rest, err := parsePath(path)
		if err != nil {
			return err
		}
		if rest[0] == '/' {
			err = w.startAtTop(volume)
		} else {
			rest, err = w.startAtWorkingDir(rest)
		}
		if err != nil {
			return w.fail(err)
		}
		return w.run(rest)
	})
}

// parsePath splits a path, as a program gives it to the OS, into a volume and text
// with forward slashes.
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

// Name walks a result of pathtext.ParseName from b.
func (b Base) Name(name string, opt Options) (*Position, error) {
	return b.attempt(opt, func(w *walker) error {
		w.isName = true
		w.startAtRoot()
		return w.run(name)
	})
}

// attempt starts a walk over while the tree changes under it. A caller with a
// Visit function has state of its own to reset, so it gets sys.ErrChanged.
func (b Base) attempt(opt Options, walk func(*walker) error) (*Position, error) {
	for try := 1; ; try++ {
		w := &walker{Options: opt, base: b}
		err := walk(w)
		w.cursor.Close()
		if w.unsure != nil && errors.Is(err, fault.ErrEscapes) {
			err = w.unsure
		}
		if errors.Is(err, syscall.ESTALE) && !opt.Revalidate {
			again := opt
			again.Revalidate, again.Visit = true, nil
			if _, still := b.attempt(again, walk); !errors.Is(still, syscall.ESTALE) {
				err = sys.ErrChanged
			}
		}
		if !errors.Is(err, sys.ErrChanged) || opt.Visit != nil {
			return &w.Position, err
		}
		if try == sys.MaxRaces {
			return &w.Position, w.fail(sys.ErrRaces)
		}
	}
}

func (w *walker) startAtRoot() {
	w.cursor.Start(w.base.origin)
	w.reset("", w.base.Info)
	w.root = 0
}

func (w *walker) startAtTop(volume string) error {
	if onWindows && volume == "" {
		volume = w.cursor.Volume() // A target like `\x` stays on the link's volume.
	}
	if !w.mayTouch(volume) {
		return fault.ErrEscapes
	}
	w.cursor.Start(sys.Top(volume))
	info := w.levels[0].Info // Reuse the identity of / if this walk has already looked it up.
	if w.isName || volume != w.volume || !info.ID.Known() {
		// A sandbox may hide the top and still show what is below it, so an error
		// here is left for the next lookup to repeat.
		info, _ = w.cursor.Lookup(".")
		info.Kind = sys.Directory
	}
	w.reset(volume, info)
	w.recognizeRoot()
	return nil
}

// startAtWorkingDir starts in the directory itself, as the kernel does, so its
// ancestors need not be searchable. It returns the path to read from there.
func (w *walker) startAtWorkingDir(path string) (string, error) {
	dir, err := syscall.Getwd()
	if err != nil {
		// It may be too long for getcwd. os.Getwd copes, but may spell it with links.
		if dir, err = os.Getwd(); err != nil {
			return "", fault.StripPath(err)
		}
		return dir + "/" + path, w.startAtTop("")
	}

	// The root may be any of the ancestors, so a second walker climbs through them.
	climber := walker{base: w.base}
	defer climber.cursor.Close()
	for _, p := range []*Position{&w.Position, &climber.Position} {
		p.cursor.Start(sys.At("", dir))
		p.reset("", sys.Info{Kind: sys.Directory})
		for name := range strings.FieldsFuncSeq(dir, func(r rune) bool { return r == '/' }) {
			p.add(name, sys.Info{Kind: sys.Directory})
		}
	}
	info, err := climber.cursor.Lookup(".")
	for i := len(w.levels) - 1; err == nil; i-- {
		w.levels[i].Info, climber.levels[i].Info = info, info
		if climber.isRoot() {
			w.root = i
		}
		if i == 0 {
			break
		}
		info, err = climber.cursor.Up(false)
		climber.pop(info)
	}
	w.unsure = climber.unsure
	return path, sys.UnlessNameError(err)
}
