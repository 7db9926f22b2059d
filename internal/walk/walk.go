// Package walk gives a path its meaning. It is the only code in the module that
// follows a link or applies a "..": see docs/paths.md for the rules.
package walk

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

const (
	// maxLinks is Linux's limit on the links followed in one lookup.
	maxLinks = 40

	// shortName is a length that fits every file system in use; eCryptfs, the
	// tightest, takes 143 bytes. About a longer name the file system is asked.
	shortName = 128
)

var errMissingParent = fault.Because(fault.ErrUnresolved, `".." comes after a component that does not exist`)

// Options adjust a walk.
type Options struct {
	Root     sys.ID   // Path only: where the walk must land, if known
	Spelled  string   // Path only: a path of Root, which may shorten the walk
	Shares   []string // Windows: the only remote volumes that may be touched
	NoFollow bool     // a final link is not followed, unless a slash comes after it
	NoLinks  bool     // a link that would be followed is ErrSymlink
	Chroot   bool     // Name only: the root is "/"
	Pinned   bool     // Name only: no swap can lead a lookup out of the root
	Trusted  bool     // magic links are followed by their text, and any share is touched

	// Visit is called after each component, and stops the walk with an error.
	// For a link, the walk still stands in the link's directory.
	Visit func(*Position, Step) error
}

// Step is one component of a path or of a link's target.
type Step struct {
	Component string
	Typed     bool   // it is part of the input, not of a target
	Target    string // set for a link that is followed
	Failed    bool   // the walk ends here, and has not moved
}

// text is what is left of the input or of one link's target: at least one
// component.
type text struct {
	rest     string
	typed    bool
	confined bool // the target of a link inside, in a walk of a name
}

// A Walk is a position, and what remains to be read from there.
type Position struct {
	position

	// Missing counts the components read from the first missing one on.
	Missing int
	// Slash is set if a slash came after a final component.
	Slash bool
	// SlashInDir is set if that component's directory exists too. With O_CREAT,
	// the kernel answers EISDIR at that point.
	SlashInDir bool
	// Entry is where the last typed component of a name lies, if it is a link.
	Entry string
	// Landed is set if the input was resolved to its end, inside or not.
	Landed bool

	opt       Options
	named     bool
	origin    sys.Origin // of a name: the root
	ancestors []sys.ID   // of the root, found on first use
	cursor    sys.Cursor
	pending   []text
	links     int
	stepwise  bool // no leap is tried
	stumbled  bool // a leap has failed since the last link
}

// run reads text to its end. The error is bare: it holds no path.
func (w *Position) run(input string) error {
	w.push(text{rest: input, typed: true})
	for len(w.pending) > 0 {
		w.leap()
		name, from := w.next()
		if w.named && from.typed && !w.Inside() {
			return fault.ErrEscapes
		}
		step := Step{Component: name, Typed: from.typed}
		err := w.step(&step, from)
		if w.opt.Visit != nil {
			step.Failed = err != nil
			if err := w.opt.Visit(w, step); err != nil {
				return err
			}
		}
		if err == nil && step.Target != "" {
			err = w.follow(step.Target)
		}
		if err != nil {
			return w.fail(err)
		}
	}
	if kind := w.Here().Kind; w.Slash && kind != sys.Directory && kind != sys.Missing {
		return w.fail(syscall.ENOTDIR)
	}
	if w.Landed = true; w.outside() {
		return fault.ErrEscapes
	}
	return nil
}

func (w *Position) outside() bool { return w.opt.Root.Known() && !w.Inside() }

// fail says nothing about what was met outside the root.
func (w *Position) fail(err error) error {
	switch {
	case w.outside():
		return fault.ErrEscapes
	case errors.Is(err, fault.ErrSymlink), errors.Is(err, fault.ErrEscapes), errors.Is(err, errLeapt):
		return err
	case errors.Is(err, errMissingParent):
		return &LookupError{Cause: syscall.ENOENT, reason: err}
	case !sys.BlamesName(err):
		return &LookupError{Cause: err, reason: err}
	}
	return &LookupError{Cause: err, reason: fault.Wrap(fault.ErrUnresolved, err)}
}

// A LookupError is a step that failed where the caller may know about it.
type LookupError struct {
	Cause  error // what the OS would answer
	reason error
}

func (e *LookupError) Error() string { return e.reason.Error() }
func (e *LookupError) Unwrap() error { return e.reason }

func (w *Position) push(t text) {
	if t.rest = strings.TrimLeft(t.rest, "/"); t.rest != "" {
		w.pending = append(w.pending, t)
	}
}

// next takes one component, and says which text it came from.
func (w *Position) next() (name string, from text) {
	last := len(w.pending) - 1
	from, w.pending = w.pending[last], w.pending[:last]
	name, rest, slash := strings.Cut(from.rest, "/")
	from.rest = rest
	w.push(from)
	if slash && len(w.pending) == 0 {
		w.Slash, w.SlashInDir = true, w.SlashInDir || w.Here().Kind == sys.Directory
	}
	return name, from
}

// step applies one component. For a link, it only reads the target into s.
func (w *Position) step(s *Step, from text) error {
	name := s.Component
	switch here := w.Here(); {
	case here.Kind == sys.Missing:
		return w.extendTail(name)
	case here.Kind != sys.Directory:
		return syscall.ENOTDIR
	case name == ".":
		return w.checkSearchable()
	case name == "..":
		// Climbing out of some other directory would reveal that it exists.
		if from.confined && !w.Inside() && !w.aboveRoot(here.ID) {
			return fault.ErrEscapes
		}
		return w.up()
	}

	info, err := w.lookup(name)
	if errors.Is(err, fs.ErrNotExist) {
		return w.extendTail(name)
	}
	if err != nil {
		return err
	}
	final := len(w.pending) == 0
	if info.Kind != sys.Symlink || final && w.opt.NoFollow && !w.Slash {
		w.down(name, info)
		return nil
	}
	if w.named && final && from.typed {
		w.Entry = strings.TrimPrefix(w.Name()+"/"+name, "./")
	}
	s.Target, err = w.readLink(name, info, final)
	return err
}

func (w *Position) lookup(name string) (sys.Info, error) {
	if w.opt.Pinned && w.Inside() {
		if err := w.cursor.Pin(); errors.Is(err, fs.ErrNotExist) {
			return sys.Info{}, sys.ErrChanged
		} else if err != nil {
			return sys.Info{}, err
		}
	}
	info, err := w.cursor.Lookup(name)
	if err == nil {
		w.top().searched = true
	}
	return info, err
}

// checkSearchable demands the permission that the kernel demands for "." and
// "..".
func (w *Position) checkSearchable() error {
	if w.top().searched {
		return nil
	}
	_, err := w.lookup(".")
	return err
}

func (w *Position) extendTail(name string) error {
	if name == ".." {
		return errMissingParent
	}
	// The cursor is in the last directory that exists, and so on the file system
	// that would hold the name.
	if w.Missing > 0 && len(name) > shortName {
		if _, err := w.cursor.Lookup(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if name != "." {
		w.append(name, sys.Info{})
	}
	w.Missing++
	return nil
}

func (w *Position) down(name string, info sys.Info) {
	w.append(name, info)
	if info.Kind == sys.Directory {
		w.cursor.Enter(name)
		w.arrive()
	}
}

// arrive recognizes the root by its identity.
func (w *Position) arrive() {
	if w.Inside() || !w.Here().ID.Is(w.opt.Root) {
		return
	}
	if w.named {
		w.cursor.Start(w.origin)
		w.reset("", w.Here())
	}
	w.root = len(w.levels) - 1
}

func (w *Position) up() error {
	if err := w.checkSearchable(); err != nil {
		return err
	}
	if w.opt.Chroot && w.AtRoot() {
		return nil
	}
	w.cursor.Enter("..")
	want := w.pop()
	leapt := w.top().leapt && w.Inside()
	switch {
	case leapt && w.opt.Pinned:
		return errLeapt
	case (leapt || want.Known()) && !w.opt.Pinned:
		return nil
	}
	if err := w.describeHere(); err != nil {
		return err
	}
	if want.Known() && w.Here().ID != want {
		return sys.ErrChanged // The directory was moved while the walk stood in it.
	}
	w.arrive()
	return nil
}

func (w *Position) describeHere() error {
	info, err := w.lookup(".")
	if err == nil {
		w.top().Info, w.top().leapt = info, false
	}
	return err
}

func (w *Position) readLink(name string, link sys.Info, final bool) (string, error) {
	if w.opt.NoLinks {
		return "", fault.ErrSymlink
	}
	if w.links++; w.links > maxLinks {
		return "", syscall.ELOOP
	}
	if final && w.top().leapt { // Follow needs the directory's mode and owner.
		if err := w.describeHere(); err != nil {
			return "", err
		}
	}
	target, err := w.cursor.Follow(name, link, w.Here(), final)
	switch {
	case errors.Is(err, sys.ErrMagicLink) && w.opt.Trusted:
	case errors.Is(err, sys.ErrMagicLink):
		return "", fault.Wrap(err, syscall.ELOOP)
	case err != nil:
		return "", err
	case target == "":
		return "", syscall.ENOENT
	}
	return target, nil
}

// follow puts a link's target before whatever remains.
func (w *Position) follow(target string) error {
	volume, rest, err := pathtext.Parse(target)
	if err != nil {
		return fault.ErrEscapes // Windows would read it as a device or the like.
	}
	w.stumbled = false
	w.push(text{rest: rest, confined: w.named && w.Inside()})
	switch {
	case rest[0] != '/':
		return nil
	case w.opt.Chroot:
		return w.startAtRoot()
	}
	return w.startAtTop(volume)
}
