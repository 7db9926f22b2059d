package extract

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"strings"
	"unicode/utf8"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sys"
)

var (
	errEntryName = fault.Because(containment.ErrInvalidName, "the source lists it as one entry of a directory")
	errNotUTF8   = fault.Because(containment.ErrInvalidName, "is not UTF-8, so the source cannot open it")
	errNoLinks   = fault.Because(errors.ErrUnsupported, "it has a link, but is no fs.ReadLinkFS")
	errSwapped   = errors.New("it was listed as a file, and is none now")
)

// A source yields the entries of a file system as members, each directory before
// what it holds. It touches an entry only when the stage asks, by member.load.
type source struct {
	ctx   context.Context
	fsys  fs.FS
	o     *Options
	yield func(*member) bool
}

func readFS(ctx context.Context, fsys fs.FS, o *Options, yield func(*member) bool) error {
	top, err := fs.Stat(fsys, ".")
	if err != nil {
		return sourceError(".", err)
	}
	entries, err := fs.ReadDir(fsys, ".")
	if err != nil {
		return sourceError(".", err)
	}
	// The top gives the destination its mode and time, as "./" does in a tar.
	m := &member{name: ".", path: ".", kind: directory}
	m.describe(top)
	if o.StripComponents > 0 || yield(m) {
		(&source{ctx, fsys, o, yield}).visitAll(&member{}, entries)
	}
	return nil
}

// visitAll reports whether the copy goes on. fs.WalkDir would not do here, because it
// cleans the names that a source lists, and so would hide a "..".
func (s *source) visitAll(dir *member, entries []fs.DirEntry) bool {
	for _, e := range entries {
		base := e.Name()
		if containment.IsTemporary(base) { // It may be this call's staging directory.
			continue
		}
		// Each component is decoded by itself, since one tree can mix encodings.
		decoded, refusal := s.o.decode(base, false)
		if base == "" || base == "." || strings.Contains(base, "/") {
			refusal = errEntryName
		}
		m := &member{name: base, path: decoded, refusal: refusal}
		if dir.name != "" {
			m.name, m.path = dir.name+"/"+base, dir.path+"/"+decoded
		}
		if below, ok := s.visit(m, e); !ok || !s.visitAll(m, below) {
			return false
		}
	}
	return true
}

// visit yields one entry. If that is a directory which is wanted, it returns its entries.
func (s *source) visit(m *member, e fs.DirEntry) (below []fs.DirEntry, ok bool) {
	m.body = strings.NewReader("") // What is left out has no content.
	var file fs.File
	defer func() {
		if file != nil {
			_ = file.Close()
		}
	}()
	m.load = func(isStaged bool) error {
		fi, err := e.Info()
		if err != nil {
			return sourceError(m.name, err)
		}
		m.describe(fi)
		switch kind := sys.KindOf(fi); {
		case kind == sys.Directory:
			m.kind = directory
			below, err = fs.ReadDir(s.fsys, m.name)
		case kind == sys.Symlink:
			m.kind = symlink
			return s.readLink(m)
		case !isRegular(fi):
			m.unsupported = special(fi.Mode())
		case isStaged:
			file, err = s.open(m)
		}
		return sourceError(m.name, err)
	}
	ok = s.yield(m)
	return below, ok
}

// isRegular also admits what Windows calls irregular, which is a file in the cloud.
func isRegular(fi fs.FileInfo) bool {
	return fi.Mode().IsRegular() || runtime.GOOS == "windows" && sys.KindOf(fi) == sys.Regular
}

// open describes m anew, so that the content of one file never gets the mode of another.
func (s *source) open(m *member) (fs.File, error) {
	f, err := s.fsys.Open(m.name)
	if err != nil {
		return nil, err
	}
	fi, err := f.Stat()
	if err != nil {
		return f, err
	}
	if !isRegular(fi) {
		return f, errSwapped
	}
	m.describe(fi)
	m.body = &input{ctx: s.ctx, stream: sourceFile{f}}
	return f, nil
}

func (s *source) readLink(m *member) error {
	if !s.o.AllowLinks {
		return nil // The stage refuses it whatever its target is.
	}
	links, ok := s.fsys.(fs.ReadLinkFS)
	if !ok {
		return sourceError(m.name, errNoLinks)
	}
	target, err := links.ReadLink(m.name)
	if err != nil {
		return sourceError(m.name, err)
	}
	m.target = target
	return m.decodeTarget(s.o)
}

// describe takes a member's mode, time and size from fi.
func (m *member) describe(fi fs.FileInfo) {
	m.mode, m.mtime, m.size = fi.Mode()&(fs.ModePerm|fs.ModeSticky), fi.ModTime(), fi.Size()
	if m.umasked = m.mode == 0; m.umasked && fi.IsDir() {
		m.mode = 0o777
	} else if m.umasked {
		m.mode = 0o666
	}
}

func sourceError(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case !utf8.ValidString(name) && (errors.Is(err, fs.ErrInvalid) || errors.Is(err, fs.ErrNotExist)):
		return errNotUTF8
	}
	return &fault.SourceError{Err: err}
}

// sourceFile keeps input from taking a file that ends too soon for a truncated upload.
type sourceFile struct{ fs.File }

func (f sourceFile) Read(p []byte) (int, error) {
	n, err := f.File.Read(p)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("read: %w", fault.StripPath(err))
	}
	return n, err
}
