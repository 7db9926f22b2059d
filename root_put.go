package containment

import (
	"io"
	"io/fs"
	"os"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/fault"
)

// Put writes the content of src to a file, atomically and durably: readers, and a
// restart after a crash, find the old content or the new. The file's directory must
// exist, so call [Root.MkdirParents] first if it may not.
//
// A new file gets perm, before the umask. A file that is replaced keeps its permission
// bits, owner and group, its ACL on Linux and Windows, and its SELinux or Smack label.
// Where the caller may not set one of those, Put narrows the bits so that nobody gains
// access, or fails if that would not be enough. A stranger's file in a sticky directory
// passes nothing on. Put does not keep the ACLs of macOS and the BSDs, nor "user.*"
// attributes, which often describe the old content. To force a mode, use [Pending].
//
// An error from src can be found with errors.Is and errors.As. [HTTPStatus] answers
// it with 500, unless it matches fs.ErrInvalid.
//
// Put writes where [Root.WriteFile] would, but to a new file, so other hard links keep
// the old content. Anything there that is not a regular file is [ErrNotRegular]. Put
// looks before it reads src, and decides again on what is there when src has ended.
// Windows does not replace a read-only file, and there Put waits for an open one as
// [Root.Rename] does.
//
// The content goes first to a file in the same directory, for whose name
// [IsTemporary] is true. A failure removes it and leaves the old content, but a
// process that is killed may leave it behind. An error from syncing the directory
// comes after the new content is in place. On Windows, and where the directory
// cannot be read, only the file is synced.
func (r *Root) Put(name string, src io.Reader, perm fs.FileMode) error {
	return r.PutFunc(name, perm, copyFrom(src))
}

// PutFunc is [Root.Put] for code that has an encoder and no reader. It calls write
// once, and not at all if the name is refused. The file is replaced only if write
// returns nil and every Write has succeeded. The writer is not buffered, and is
// valid until write returns.
func (r *Root) PutFunc(name string, perm fs.FileMode, write func(io.Writer) error) error {
	return fault.Path("put", name, r.dir().Put(name, perm, true, write))
}

// PutNew is [Root.Put] for a name that must not be taken, even by a link: else
// it fails with fs.ErrExist. Of concurrent calls for one name, exactly one
// succeeds. On a file system that has neither hard links nor [Root.RenameNew], it
// fails with errors.ErrUnsupported.
func (r *Root) PutNew(name string, src io.Reader, perm fs.FileMode) error {
	return fault.Path("put", name, r.dir().Put(name, perm, false, copyFrom(src)))
}

func copyFrom(src io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, src)
		return err
	}
}

// A Pending is a file that is being written and has not got its name yet. Use it in
// place of [Root.Put] when the name depends on the content, when the writer must seek,
// or when the file must not take on the access of the one that it replaces.
//
// Always call Close, which does nothing after a successful commit. The methods are
// safe for concurrent use.
type Pending confine.Pending

func (p *Pending) inner() *confine.Pending { return (*confine.Pending)(p) }

// CreatePending makes a [Pending] in the directory dir, or in the root if dir is "".
// That must be on the file system on which it will be committed. The file has perm,
// before the umask, from its first byte, and inherits nothing from one that it replaces.
func (r *Root) CreatePending(dir string, perm fs.FileMode) (*Pending, error) {
	p, err := r.dir().CreatePending(dir, perm)
	return (*Pending)(p), fault.Path("createpending", dir, err)
}

// Write writes to the file, without a buffer. If it fails, so does every commit.
func (p *Pending) Write(b []byte) (int, error) {
	n, err := p.inner().Write(b)
	return n, fault.Path("write", p.inner().Name(), err)
}

// File returns the open file, to seek, to read back, or to hand to other code. An
// error from it is the caller's to act on, and does not stop a commit. Do not close
// it: the first commit does.
func (p *Pending) File() *os.File { return p.inner().File() }

// Commit gives the file a name in the Root. It lands, syncs and refuses as [Root.Put]
// does. The first commit ends writing, but a name that is refused can be followed by
// another. After a success or Close, writes and commits fail with fs.ErrClosed.
func (p *Pending) Commit(name string) error {
	return fault.Path("commit", name, p.inner().Commit(name, true))
}

// CommitNew is [Pending.Commit] for a name that must not be taken, as with [Root.PutNew].
func (p *Pending) CommitNew(name string) error {
	return fault.Path("commit", name, p.inner().Commit(name, false))
}

// Close removes the file, unless it was committed. It may be called more than once,
// and after [Root.Close].
func (p *Pending) Close() error { return fault.Path("close", p.inner().Name(), p.inner().Close()) }

// IsTemporary reports whether a component of name is one that this module gives to
// unfinished work: ".containment-", 16 characters of a-z and 2-7, and ".tmp", in
// any letter case. Use it to leave such entries out of a listing.
//
// Through a [Root], such an entry and all below it can be read, listed and removed.
// Every other change, and opening it as a Root, is [ErrInvalidName], also by way of
// a link. So one request cannot change what another is about to publish. That does
// not bind other processes, nor cover another spelling that a file system takes for
// the same name, such as a short name on FAT.
func IsTemporary(name string) bool { return confine.IsTemporary(name) }
