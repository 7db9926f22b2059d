package osrootdiff

// A difference is one row of a table in README.md, or a part of one.
// It covers each of its calls with each of its names, unless an earlier one does.
type difference struct {
	row    string // the row's first cell
	calls  string // "" stands for every call that takes a name inside the root
	names  string
	theirs string // an outcome that os.Root has in at least one of these trials
	ours   string // the outcome of containment.Root in all of them
	when   condition
}

// asOS is the outcome of the same call in package os, in every detail.
const asOS = "as package os"

// A condition limits a difference to some builds or some versions of Go.
type condition int

const (
	always         condition = iota
	linuxBackEnd             // only without the tags containment_bsd and containment_portable
	otherBackEnds            // only with one of them
	notPortable              // only without containment_portable
	portableOnly             // only with containment_portable
	documentedGo             // There with the documented Go, and may be missing with another.
	undocumentedGo           // Not there with the documented Go, and may be with another.
)

const (
	removing = "Remove RemoveAll RenameFrom RenameTo RenameDirTo"
	creating = "Create O_CREATE O_EXCL WriteFile"
	opening  = "Open O_RDWR O_NOFOLLOW Create O_CREATE O_TRUNC WriteFile FS.Open"
	reading  = "ReadFile FS.ReadFile"
)

// otherNames lists the trials that differ only in the name that a file or a
// FileInfo gives for itself. Their fields theirs and ours are not used.
var otherNames = []difference{
	{row: "The `Name` of a directory that was opened through an absolute link", calls: "Open O_DIRECTORY O_PATH FS.Open", names: "absdir"},
	{row: "The `Name` of an unreadable directory that was opened with `O_PATH`", calls: "O_PATH O_PATH,NOFOLLOW", names: "mode0000 mode0111", when: notPortable},
	{row: "The `Name` from `Stat` of an absolute link", calls: "Stat", names: "absdir absfile", when: otherBackEnds},
	{
		row:   "The `Name` of an open file",
		calls: "Open O_RDWR O_NOFOLLOW O_DIRECTORY O_PATH O_PATH,NOFOLLOW Create O_CREATE O_TRUNC FS.Open",
		names: `./ ./file dir/ dir// dir/./ dir//./f empty/ mode0444/ PATH5000 CLIMB300
			tofile todir todir/ tosub/ dot dirslash
			absfile absdir/f back/f chain9/f`,
		when: portableOnly,
	},
}

var renameOntoDirectory = difference{"", "RenameTo RenameDirTo", "dir dir/ dir// empty empty/ sparedir mode0000 mode0111 mode0444 mode0444/", "", asOS, undocumentedGo}

var differences = []difference{
	{"An empty name", "", "EMPTY", "untyped", "ErrInvalid", always},
	{"A name with NUL", "", "NUL new/NUL", "EINVAL", "ErrInvalid", always},
	{"A name of more than 32,767 bytes", "", "PATH40000", "ok", "ErrInvalid", always},

	{"`ReadFile` of a directory, FIFO, socket or device", reading, ". dir dirslash dot empty mode0444 sparedir todir absdir socket", "EISDIR", "ErrNotRegular", always},
	{"`ReadFile` of a directory, FIFO, socket or device", "ReadFile", "./ dir/ dir/. dir/.. dir/./ dir// empty/ empty/. mode0444/ todir/ todir/. tosub/ tosub/..", "EISDIR", "ErrNotRegular", always},
	{"`ReadFile` of a directory, FIFO, socket or device", reading, "mode0000 mode0111", "EACCES", "ErrNotRegular", portableOnly},
	{"`FS().Open` of a FIFO or a device", "FS.Open", "fifo", "ok", "ErrNotRegular", always},
	{"Opening a socket", opening, "socket", "ENXIO", "ErrNotRegular", always},
	{"`OpenRoot` or `ReadDir` of what is no directory", "OpenRoot", "./file dir/../file dir//./f dir/f dirslash/f dot/file chain8/f fifo file mode0555/f spare todir/f tofile tosub/../f PATH5000", "untyped", "ENOTDIR", always},
	{"`OpenRoot` or `ReadDir` of what is no directory", "OpenRoot FS.ReadDir", "socket unreadable", "ENXIO", "ENOTDIR", always},
	{"`OpenRoot` of a directory of mode 0444", "OpenRoot", "mode0444 mode0444/", "ok", "EACCES", otherBackEnds},
	{"`OpenRoot(\".\").Name()`", "OpenRoot", ".", "ok", "ok", always},

	{"`O_PATH` with `O_NOFOLLOW` on a link", "O_PATH,NOFOLLOW", "absdir absfile dangling deepgone dirslash dot fileslash goneslash loop out outfile outgone todir tofile", "ok", "ELOOP", portableOnly},
	{"`O_NOFOLLOW` on a link", "O_NOFOLLOW", "absdir absfile dangling deepgone dirslash dot fileslash goneslash out outfile outgone todir tofile", "ok", asOS, always},
	{"`O_PATH` on a link", "O_PATH", "absdir absfile dangling deepgone dirslash dot fileslash loop goneslash todir tofile", "ok", asOS, always},
	{"`O_PATH` on a link", "O_PATH", "out outfile outgone", "ok", "escapes", always},

	{"An absolute link that lands inside, or a link that leaves and comes back", "", "absfile absdir absdir/f back/f", "escapes", asOS, always},
	{"A chain of links", "", "chain9/f", "ELOOP", asOS, always},
	{"A name with very many `..`", "", "CLIMB300", "ENAMETOOLONG", asOS, always},
	{"Passing through a directory of mode 0111", "", "mode0111/f", "EACCES", asOS, linuxBackEnd},
	{"`dir/..`, where `dir` has mode 0444", "", "mode0444/../spare", "ok", "EACCES", always},

	{"Removing or renaming `.` or `a/..`", removing, ". ./ dir/..", "EINVAL+changes", "ErrIsRoot", always},
	{"Removing or renaming another name that ends in `.` or `..`", removing, "dir/. dir/./ empty/. todir/. tosub/.. file/. file/.. new/. new/.. mode0444/.", "ok", "ErrInvalid", always},

	{"`MkdirAll` of a file", "MkdirAll", "./file dir/../file dir//./f dir/f dirslash/f dot/file chain8/f fifo file mode0555/f socket spare todir/f tosub/../f unreadable PATH5000", "EEXIST", "ENOTDIR", always},
	{"`MkdirAll(\"missing/../x\")`", "MkdirAll", "new/.. new/../file new/../../outside/secret", "ok", "ENOENT", always},
	{"A `MkdirAll` that is refused", "MkdirAll", "new/NAME256", "ENAMETOOLONG+changes", "ENAMETOOLONG", always},
	{"`MkdirAll` of a link that loops, or of `link/` to a file", "MkdirAll", "loop loop/ tofile/ fileslash", "ELOOP", "EEXIST", documentedGo},

	{"Creating a file as `name/`", creating, "new/ file/ tofile/ dangling/ loop/", "ENOENT", "EISDIR", documentedGo},
	{"Creating a file as `name/`", "O_EXCL", "dir/ dir// empty/ mode0444/ todir/ tosub/ out/", "EEXIST", "EISDIR", documentedGo},
	{"Creating a file as `name/`", "Create O_CREATE WriteFile", "fileslash goneslash", "ENOENT", "EISDIR", documentedGo},
	{"`Link` or `Symlink` to a `name/` that exists", "LinkTo Symlink", "file/ tofile/ dangling/ loop/ out/", "ENOTDIR", "EEXIST", documentedGo},
	{"`Readlink(\"link/\")`", "Readlink", "tofile/ dangling/ loop/ out/", "ENOTDIR", "EINVAL", documentedGo},
	{"`Remove`, `Rename` or `Link` of `link/`", "Remove RenameFrom RenameTo RenameDirTo LinkFrom", "todir/ tosub/ dangling/ loop/ out/", "ok", "ENOTDIR", documentedGo},
	{"`Rename` of a file to `dir/`", "RenameTo", "dir/ dir// empty/ mode0444/", "ENOTDIR", "EEXIST", documentedGo},

	// These are not in README.md, which compares with current releases of Go.
	renameOntoDirectory,
	{"", "MkdirAll", "tofile", "", asOS, undocumentedGo},
	{"", "MkdirAll", "out outfile outgone", "", "escapes", undocumentedGo},
	{"", "Open O_RDWR O_NOFOLLOW O_DIRECTORY O_PATH O_PATH,NOFOLLOW O_CREATE O_TRUNC Create ReadFile WriteFile OpenRoot Stat Lstat MkdirAll Chmod Chown Lchown Chtimes", "out/", "", "escapes", undocumentedGo},
}
