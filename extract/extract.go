// Package extract unpacks an untrusted tar or zip archive, or copies an fs.FS, into a
// directory of a [containment.Root]. Either the whole tree appears there, or nothing does.
//
//	err := extract.Tar(ctx, root, "sites/blog", request.Body, nil)
//
// By default an archive may hold only regular files and directories, and the
// destination must not exist yet. [Options] can allow links, leave out unwanted
// members, replace or merge into an existing directory, and change the limits on size.
//
// # How it works
//
// The archive is first unpacked into a staging directory named ".containment-*.tmp". The
// staged tree is checked as a whole, shown to [Options.Inspect], synced to disk, and then
// renamed to the destination. Once the call has returned nil, the tree survives a power cut.
//
// After a refusal, an error, a cancellation or a panic, the store holds what it held
// before, unless the error says that the new tree is in place. [Options.Merge] has one more
// exception. A server on the same root can see the staging directory in the meantime, and a
// process that is killed leaves it behind.
//
// No symbolic link is followed while writing, not even in the destination's own
// name. The options of the Root change neither that nor what a link means.
//
// Other goroutines decompress and write small files, and end before the call returns.
// The caller's reader and callbacks run only on the caller's goroutine.
//
// # What is kept
//
// Permission bits less the umask, the sticky bit of a directory and modification times are
// kept, where the file system allows. The time of a symbolic link is kept only on Linux.
// Ownership, extended attributes and the setuid and setgid bits are dropped. Inside a setgid
// directory, new entries inherit the group as usual. Sparse files keep their holes. If
// several members have one name, the last of them wins.
//
// Some mounts refuse to change modes or times, and an extraction still succeeds there. If
// the mount honors the mode with which a file is created, other users get no more access than
// the archive gives them. If it gives all files one mode, as vfat and most CIFS mounts do,
// that mode holds even for a file that is private in the archive.
//
// # Errors
//
// An error is an *fs.PathError that names the member as the archive spells it, or
// else the destination. If an option would avoid a refusal, the text names it.
// Besides [ErrFormat] and [ErrLimit], an error may match one of these:
//
//   - [containment.ErrEscapes]: a name is absolute or has a "..", or a link is
//     absolute or leaves the destination, however briefly.
//   - [containment.ErrSymlink]: a link is not allowed, or is in the way.
//   - [containment.ErrUnresolved]: a link cannot be resolved, as in a loop.
//   - [containment.ErrNotRegular]: a member is a device, a FIFO or a socket, or
//     is a hard link to anything but an earlier file or symbolic link.
//   - [containment.ErrIsRoot]: a link or a file stands for the destination itself,
//     or the destination is "." without Merge.
//   - [containment.ErrInvalidName]: a name is empty, has a NUL, cannot be decoded,
//     is a temporary one or, on Windows, would be misread by the system.
//   - fs.ErrExist: the destination exists, a merge has a conflict, or a tree that is to be
//     replaced has a mount in it.
//   - fs.ErrInvalid: the options contradict each other, or do not fit the archive.
//
// [containment.HTTPStatus] answers all of those with a status below 500. An error
// from the caller's reader or file system, or a fault of the server such as a full
// disk, is wrapped so that errors.Is and errors.As find it, and its status is 500. The
// exception is a source's error that matches fs.ErrInvalid, which blames the client.
package extract

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/sniff"
)

// Options adjust an extraction. A nil *Options, or a zero field, selects the
// default. A negative number is an error that matches fs.ErrInvalid.
type Options struct {
	// MaxEntries limits the number of members, together with the directories that
	// their names imply. The default is 500,000.
	MaxEntries int

	// MaxBytes limits the content of all files as it is unpacked. Holes count, and so
	// do members that are replaced or left out. The default is 4 GiB.
	MaxBytes int64

	// StripComponents drops that many leading components from each name, as GNU tar
	// does. A leading "." counts as one, and a file or directory with no component
	// left is left out. So is a top-level __MACOSX, in which macOS's Finder stores
	// metadata that would be mixed into the tree.
	//
	// It is fs.ErrInvalid if nothing is left of an archive that has files. With Replace, it
	// is also fs.ErrInvalid unless all members share the components that are dropped.
	// Excluded members do not count, and neither do macOS's "._*" and .DS_Store beside the top.
	StripComponents int

	// AllowLinks admits symbolic links that never leave the destination in the
	// finished tree, and hard links to earlier members. A symbolic link may dangle.
	//
	// A hard link to a symbolic link becomes a second symbolic link, which is checked in its
	// own place. On Windows, a link that comes before its target is made as a link to a file.
	AllowLinks bool

	// Merge lets the destination exist, and lets it be ".". Files replace files, and
	// directories that exist keep their modes. Links are admitted only if AllowLinks
	// is set and the destination is missing or empty, because a new link can change
	// where an old one leads. The lost+found of a new volume does not count as content, but
	// another call's staging directory does.
	//
	// Conflicts are found before anything is moved: a link in the way, a file against a
	// directory, a directory that cannot be written to, another user's file in a sticky
	// directory, or a mount or btrfs subvolume that would change. From then on the context
	// is ignored, and only each file is atomic. A failure in the middle, which says so,
	// leaves some files new and the rest old, each of them whole. No link appears before all
	// that it passes through, and a failure takes the links back. Merges of different files
	// can run at the same time.
	//
	// The staging directory is made inside the destination, so that can be a mount point, and
	// new files get the group that it gives them. If the destination cannot be written to, the
	// staging directory is made beside it, and the merge can still add to directories below.
	Merge bool

	// Replace lets the destination be a directory that exists. The finished tree is
	// exchanged for it in one step, so the name is never missing, and a failure or a kill
	// leaves one of the two trees there, whole. Of concurrent calls, the last wins.
	//
	// Once the new tree is on the disk, the old one is removed, even if it is read-only or
	// is being read. Nothing of it is kept, not even the mode of its top. If the removal
	// fails, the error says that the new tree is in place.
	//
	// It is fs.ErrInvalid to replace a tree by an empty one, or files by mere directories. It is
	// fs.ErrExist if a volume or a file is mounted below the destination, and an error too if
	// that cannot be found out. To find out, the call may let the owner read a directory of the
	// old tree for a moment.
	//
	// The exchange needs Linux or macOS, and a local file system. Without it, nothing
	// changes and the error is errors.ErrUnsupported; the example shows what to do then.
	// Replace cannot be combined with Merge.
	Replace bool

	// Exclude, if set, leaves out each member for which it returns true, with all below
	// it. It gets the name before StripComponents, decoded and cleaned: "./a//b/" is
	// "a/b". It is asked about each parent first, whether or not the archive lists it, and
	// may be asked about one name many times, always on the caller's goroutine.
	//
	// A bad name or corrupt content still refuses the archive, and what is left out
	// counts toward the limits. A hard link to it is refused. A temporary name is refused only if it is not left out,
	// so [containment.IsTemporary] as Exclude admits the backup of a store that was in use.
	Exclude func(name string) bool

	// DecodeName, if set, converts names and link targets that are not UTF-8. The String
	// method of a decoder from golang.org/x/text fits. Without it, they are kept byte for byte.
	//
	// A zip has one code page: if a name without the UTF-8 flag is not UTF-8, all names without
	// that flag are converted, unless they are ASCII. In a tar each name is judged by itself,
	// and it is [containment.ErrInvalidName] if that would give one directory two names.
	//
	// DecodeName is called on the caller's goroutine before backslashes are read, and its
	// result is checked as any name is. Its error is wrapped in [containment.ErrInvalidName],
	// which is also the error for a result with a U+FFFD that the raw name lacked.
	DecodeName func(raw string) (string, error)

	// Inspect, if set, sees the finished tree before anything is published. It
	// refuses the archive by returning an error, which is wrapped. Links can be
	// followed, and directories still have all their owner's permissions. Like any
	// fs.FS, staged lists a name that is not UTF-8 but cannot open it. It is closed
	// when Inspect returns.
	Inspect func(staged fs.FS) error

	// Progress, if set, is called on the caller's goroutine after each member, and
	// now and then within a large one. It gets the name below the destination, which
	// is untrusted text, and the bytes of all files so far. The calls for small files
	// can lag behind the reader by about a thousand members.
	Progress func(name string, bytes int64)

	// Skip, if set, is asked about each member that would be refused for what it is:
	// a link that is not allowed, leads out or cannot be resolved, a device, a FIFO, a
	// socket, or a member of an unknown type. If it returns true, the member is left
	// out and the extraction goes on. Corruption, limits, bad names and a member
	// below a link are never skipped.
	//
	// Skip is called on the caller's goroutine. It gets the member's name as the
	// archive spells it, which is untrusted text, and the error that would be
	// returned. Relative links are judged in the finished tree, so the calls for
	// those come after the last member. So a link that passes through a refused one is refused
	// too, and a member that it replaced is not restored. An absolute link is left out at once,
	// and a link that points to it is kept, and dangles.
	Skip func(name string, refusal error) bool

	// PlainModes ignores the archive's modes, except for the owner's execute bit.
	// Files get 0644 or 0755 and directories get 0755, before the umask. It suits modes that
	// nobody wants, such as the directories of mode 0666 in some npm packages.
	PlainModes bool

	// ExactModes keeps the archive's permission bits without applying the umask, as tar -p
	// does. The archive can then make its files writable by every user, so this is for one
	// that you trust. It cannot be combined with PlainModes.
	ExactModes bool

	// NoSync returns without waiting for the disk. A power cut can then leave files empty,
	// also after Replace has removed the old ones, so this is for caches and scratch trees.
	NoSync bool
}

// Tar unpacks a tar archive as the directory dir of root. dir must not exist
// unless Merge or Replace is set. Any parents that it lacks are made.
//
// The archive may be plain, or compressed with gzip or bzip2. For any other
// compression, wrap r in a decompressor, as the example shows.
//
// It reads the V7, ustar, GNU and pax formats. A directory named "/" stands for dir itself.
//
// Tar reads r to its end, and refuses an archive that may have lost members: one with further
// data after it, and a plain one without its end marker. It also refuses a pax global header
// that sets a name, a link's target or a size, which other programs would apply to every member.
//
// A bare io.ErrUnexpectedEOF from r, which is how net/http reports an upload that was cut short,
// counts as a truncated archive. A reader that keeps returning nothing is io.ErrNoProgress.
// Canceling ctx does not interrupt a Read that blocks.
func Tar(ctx context.Context, root *containment.Root, dir string, r io.Reader, o *Options) error {
	return run(ctx, root, dir, o, func(o *Options, yield func(*member) bool) error {
		return readTar(&input{ctx: ctx, stream: r}, o, yield)
	})
}

// Zip is [Tar] for a zip archive of size bytes. Its members may be stored, or
// compressed with Deflate or bzip2, and a prefix such as a self-extractor may come
// before them.
//
// Members without Unix permissions get those of a new file or directory. A UTF-8 name and an
// NTFS time are preferred where a member has them.
//
// Backslashes separate the names in an archive that says it was made on Windows, as those of git
// archive and jar do on Unix too. In Shift JIS, Big5 and GBK, that byte can be the second half of a
// character. So in a name that is neither UTF-8 nor decoded, a backslash after a byte above 127
// is a separator only if the bytes before it are whole characters in all three.
//
// These zips are [ErrFormat], although some programs read them: a part of a split one, one that is
// cut off just after a zip that it holds, a Zip64 archive with a script put in front, and one whose
// member has the flag for a data descriptor but no descriptor.
func Zip(ctx context.Context, root *containment.Root, dir string, r io.ReaderAt, size int64, o *Options) error {
	err := run(ctx, root, dir, o, func(o *Options, yield func(*member) bool) error {
		return readZip(&input{ctx: ctx, file: r}, size, o, yield)
	})
	if errors.Is(err, ErrFormat) && sniff.IsSplitZip(io.NewSectionReader(r, 0, size)) {
		return failure(dir, errSplit)
	}
	return err
}

// FS copies src to the directory dir of root, as if it were an archive: all or none,
// with the same options, limits and checks of links. src may be the FS of any Root, even
// one that holds dir, because entries for which [containment.IsTemporary] is true are
// left out.
//
// FS never opens what is left out, or is neither a regular file nor a directory, so such
// content does not count toward MaxBytes. Links need an fs.ReadLinkFS. Each name of a
// hard link becomes a file of its own. A mode of 0 means that of a new file or directory,
// and an embed.FS needs PlainModes, since it calls everything read-only.
//
// For a source that others can change, use [containment.Root.FS], since os.DirFS would follow a link
// that is swapped in. Holes are filled.
//
// The copy is no snapshot of a source that changes. Most sources cannot open a name that
// is not UTF-8. For a zip, call [Zip]: the fs.FS of a zip.Reader silently cleans the
// names that Zip refuses.
func FS(ctx context.Context, root *containment.Root, dir string, src fs.FS, o *Options) error {
	return run(ctx, root, dir, o, func(o *Options, yield func(*member) bool) error {
		return readFS(ctx, src, o, yield)
	})
}

// A reader yields the members of an archive until it is told to stop. It returns
// what is wrong with the archive as a whole.
type reader func(o *Options, yield func(*member) bool) error

func run(ctx context.Context, root *containment.Root, dir string, options *Options, read reader) (err error) {
	o, err := options.withDefaults()
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return failure(dir, err)
	}
	d, err := prepare(ctx, root, dir, o)
	if errors.Is(err, containment.ErrNoRoot) { // Later, that would be said of the staging directory.
		return fault.Path(op, dir, err)
	} else if err != nil {
		return failure(dir, err)
	}
	defer func() { // This also runs when the caller's code panics.
		if left := d.close(); left != nil {
			err = errors.Join(err, left)
		}
	}()
	if err := unpack(d, o, read); err != nil {
		return err
	}
	return d.publish()
}

// unpack fills the staging directory, and has it checked.
func unpack(d *destination, o Options, read reader) error {
	s, err := openStage(d, o)
	if err != nil {
		return d.fail(err)
	}
	defer s.close()

	var refused error
	err = read(&o, func(m *member) bool {
		refused = failure(m.name, s.add(m))
		return refused == nil
	})
	refused = cmp.Or(s.settle(0), refused)
	if errors.Is(refused, errNoEarlier) { // The earlier member may have been removed.
		refused = cmp.Or(d.fail(d.count()), refused)
	}
	if err = cmp.Or(refused, d.fail(err)); err != nil {
		return err
	}
	if err := s.checkLinks(); err != nil {
		return err
	}
	if s.droppedFile && d.staged == 0 {
		return d.fail(errStrippedAll)
	}
	if err := d.finishDirectories(ownerAll); err != nil || o.Inspect == nil {
		return err
	}
	return s.inspect()
}

func (s *stage) inspect() error {
	plain, err := s.root.With()
	if err != nil {
		return s.dest.fail(err)
	}
	defer func() { _ = plain.Close() }()
	if err := s.Inspect(plain.FS()); err != nil {
		// fault.Path would strip the name from the caller's own error.
		return &fs.PathError{Op: "inspect", Path: fault.QuoteShort(s.dest.shown), Err: err}
	}
	return nil
}
