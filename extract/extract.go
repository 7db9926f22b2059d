// Package extract imports a tar or zip archive into a store: all of it or none.
//
// The archive is unpacked into a directory named ".containment-*.tmp" beside the
// destination, checked as a whole, shown to [Options.Inspect], and then renamed.
// After a refusal, an error, a cancellation or a panic, the store holds what it
// held before. A server on the same root can see the staging directory
// meanwhile, and a process that is killed leaves it behind. Nothing is synced.
//
// Whatever options the Root has, no link is followed while writing, in the
// destination's own name either, and links are judged by their plain meaning.
//
// Permission bits and modification times are kept; the time of a symbolic link
// only on Linux. Ownership, extended attributes and the setuid, setgid and
// sticky bits are dropped. Of members with one name, the last wins.
//
// # Errors
//
// An error is an *fs.PathError that names the member as the archive spells it,
// or else the destination. Besides [ErrFormat] and [ErrLimit], it may match:
//
//   - [containment.ErrEscapes]: a name that is absolute or has a "..", or a link
//     that is absolute or leaves the destination, however briefly.
//   - [containment.ErrSymlink]: a link that is not allowed, or one in the way.
//   - [containment.ErrUnresolved]: a link with no meaning, such as a loop.
//   - [containment.ErrNotRegular]: a device, FIFO or socket, or a hard link to
//     anything but an earlier regular member.
//   - [containment.ErrIsRoot]: a link or file in place of the destination itself,
//     or the destination "." without Merge.
//   - [containment.ErrInvalidName]: a name that is empty, has a NUL, or that
//     Windows would misread there.
//   - fs.ErrExist: the destination exists, or a Merge has a conflict.
package extract

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
)

var (
	// ErrLimit is for an archive beyond MaxEntries or MaxBytes, or beyond a fixed
	// limit: a name of 256 components, a name or link target of 4,095 bytes, or
	// headers and link chains out of all proportion to the members. It also
	// matches fs.ErrInvalid.
	ErrLimit = fault.Sentinel("archive exceeds a limit", fs.ErrInvalid)

	// ErrFormat is for input that is truncated, corrupt or in another format, and
	// says what was found. It also matches fs.ErrInvalid.
	ErrFormat = fault.Sentinel("invalid archive", fs.ErrInvalid)
)

// Options adjust an extraction. A nil *Options, and a zero field, mean the
// default. A negative number is fs.ErrInvalid.
type Options struct {
	// MaxEntries limits the members, together with the directories that their
	// names imply. The default is 500,000.
	MaxEntries int

	// MaxBytes limits the content of all files as it is unpacked, holes and
	// replaced members included. The default is 4 GiB.
	MaxBytes int64

	// StripComponents drops leading components from each name, as GNU tar does: a
	// leading "." counts, and a file or directory with none left is skipped.
	StripComponents int

	// AllowLinks admits hard links to earlier regular members, and symbolic links
	// that never leave the destination in the finished tree. They may dangle.
	AllowLinks bool

	// Merge lets the destination exist, and be ".". Files replace files, and
	// directories that exist keep their modes. Link members are refused even with
	// AllowLinks, since a new link can redirect an old one.
	//
	// Conflicts are found before anything is moved: a link, a file against a
	// directory, or a directory that cannot be written to. From then on the
	// context is ignored, and only each file is atomic: a failure in the middle
	// leaves some files new and the rest old, each of them whole.
	Merge bool

	// Inspect, if set, sees the finished tree before anything is published, and
	// refuses it by returning an error, which is wrapped. Links can be followed,
	// and directories still have all their owner's permissions. Like any fs.FS,
	// staged lists a name that is not UTF-8 but cannot open it. It is closed when
	// Inspect returns.
	Inspect func(staged fs.FS) error

	// Progress, if set, is called on the caller's goroutine after each member, and
	// now and then within a large one. It gets the name below the destination,
	// which is untrusted text, and the bytes of all files so far.
	Progress func(name string, bytes int64)
}

// Tar unpacks a tar archive, plain or gzipped, as the directory dir of root. dir
// must not exist unless Merge is set; parents that it lacks are made.
//
// It reads r to its end, and only zeros may follow the archive. Canceling ctx
// does not interrupt a Read that blocks.
func Tar(ctx context.Context, root *containment.Root, dir string, r io.Reader, o *Options) error {
	return run(ctx, root, dir, o, func(_ Options, yield func(*member) bool) error {
		return readTar(&input{ctx: ctx, stream: r}, yield)
	})
}

// Zip is [Tar] for a zip archive of size bytes. Backslashes separate the names
// of an archive made on Windows, and members without Unix permissions get those
// of a new file or directory.
func Zip(ctx context.Context, root *containment.Root, dir string, r io.ReaderAt, size int64, o *Options) error {
	return run(ctx, root, dir, o, func(o Options, yield func(*member) bool) error {
		return readZip(&input{ctx: ctx, file: r}, size, o.MaxEntries, yield)
	})
}

// A reader yields the members of an archive until it is told to stop. It returns
// what is wrong with the archive as a whole.
type reader func(o Options, yield func(*member) bool) error

const op = "extract"

func run(ctx context.Context, root *containment.Root, dir string, options *Options, read reader) (err error) {
	o, err := options.withDefaults()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return fault.Path(op, dir, err)
	}
	d, err := prepare(root, dir, o.Merge)
	if err != nil {
		return fault.Path(op, dir, err)
	}
	defer func() { // Also when the caller's code panics.
		if left := d.close(); left != nil {
			err = errors.Join(err, left)
		}
	}()
	if err := unpack(ctx, d, o, read); err != nil {
		return err
	}
	return d.publish(ctx)
}

// unpack fills the staging directory, and has it checked.
func unpack(ctx context.Context, d *destination, o Options, read reader) error {
	s, err := openStage(ctx, d, o)
	if err != nil {
		return d.fail(err)
	}
	defer s.close()

	var refused error
	err = read(o, func(m *member) bool {
		refused = fault.Path(op, m.name, s.add(m))
		return refused == nil
	})
	if err = cmp.Or(refused, d.fail(err)); err != nil {
		return err
	}
	if err := s.checkLinks(); err != nil {
		return err
	}
	if o.Inspect != nil {
		if err := s.inspect(); err != nil {
			return err
		}
	}
	return s.settle(0)
}

func (s *stage) inspect() error {
	if err := s.settle(ownerAll); err != nil {
		return err
	}
	plain, err := s.root.With()
	if err != nil {
		return s.dest.fail(err)
	}
	defer func() { _ = plain.Close() }()
	if err := s.Inspect(plain.FS()); err != nil {
		// Not fault.Path, which would strip the name from the caller's own error.
		return &fs.PathError{Op: "inspect", Path: fault.QuoteShort(s.dest.shown), Err: err}
	}
	return nil
}
