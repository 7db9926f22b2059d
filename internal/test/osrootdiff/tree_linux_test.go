package osrootdiff

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/testenv"
)

// A scene is a tree and the names that are tried in its directory "root".
type scene struct {
	entries []string
	modes   map[string]fs.FileMode
	special bool // with a FIFO and a socket too
	names   []string
}

// The scenes are small because a tree is built again after each call that changes it.
var scenes = []scene{
	{
		entries: []string{"file", "dir/f", "empty/"},
		names: []string{
			"file", "file/", "file/.", "file/..", "file/x", "file/x/y",
			"dir", "dir/", "dir//", "dir/.", "dir/./", "dir/..", "dir/f", "dir//./f", "dir/../file", "empty", "empty/", "empty/.",
			"new", "new/", "new/.", "new/..", "new/x", "new/../file", "new/../../outside/secret",
			".", "./", "./file", "..", "../root/file", "../outside/secret", "dir/../..", "$TOP/root/file",
			"spare", "sparedir", "sparedir/x", "EMPTY", "NUL", "new/NUL", "NOT-UTF8", `a\b`, "NAME256", "new/NAME256", "PATH5000", "PATH40000", "CLIMB300",
		},
	},
	{
		entries: []string{"file", "dir/f", "dir/sub/", "tofile -> file", "todir -> dir", "tosub -> dir/sub", "dangling -> gone", "loop -> loop"},
		names: []string{
			"tofile", "tofile/", "tofile/x", "todir", "todir/", "todir/.", "todir/f", "todir/new", "tosub/", "tosub/..", "tosub/../f",
			"dangling", "dangling/", "dangling/x", "loop", "loop/", "loop/x",
		},
	},
	{
		entries: []string{"file", "dir/f", "dot -> .", "fileslash -> file/", "dirslash -> dir/", "goneslash -> gone/", "deepgone -> gone/x"},
		names:   []string{"dot", "dot/file", "fileslash", "dirslash", "dirslash/f", "goneslash", "deepgone"},
	},
	{
		entries: []string{"out -> ../outside", "outfile -> ../outside/secret", "outgone -> ../outside/gone", "absout -> $TOP/outside"},
		names:   []string{"out", "out/", "out/secret", "out/new", "outfile", "outgone", "absout/secret"},
	},
	{
		entries: []string{"file", "dir/f", "absfile -> $TOP/root/file", "absdir -> $TOP/root/dir", "back -> ../root/dir"},
		names:   []string{"absfile", "absdir", "absdir/f", "back/f"},
	},
	{
		entries: append(chain(9), "dir/f"),
		names:   []string{"chain8/f", "chain9/f"},
	},
	{
		special: true,
		names:   []string{"fifo", "fifo/x", "socket"},
	},
}

// lockedScene is tried by a user whom permissions bind.
var lockedScene = scene{
	entries: []string{"mode0111/f", "mode0444/f", "mode0555/f", "mode0000/f", "unreadable"},
	modes:   map[string]fs.FileMode{"mode0111": 0o111, "mode0444": 0o444, "mode0555": 0o555, "mode0000": 0, "unreadable": 0},
	names: []string{
		"mode0111", "mode0111/f", "mode0444", "mode0444/", "mode0444/.", "mode0444/f", "mode0444/../spare",
		"mode0555/f", "mode0555/new", "mode0000", "mode0000/f", "unreadable",
	},
}

// spelled holds the names that cannot stand in a list as they are.
var spelled = map[string]string{
	"EMPTY":       "",
	"NUL":         "a\x00b",
	"new/NUL":     "new/a\x00b",
	"NOT-UTF8":    "caf\xe9",
	"NAME256":     strings.Repeat("n", 256),
	"new/NAME256": "new/" + strings.Repeat("n", 256),
	"PATH5000":    strings.Repeat("./", 2500) + "file",
	"PATH40000":   strings.Repeat("./", 20000) + "file",
	"CLIMB300":    strings.Repeat("dir/../", 150) + "file",
}

func spell(name string) string {
	if long, ok := spelled[name]; ok {
		return long
	}
	return name
}

// chain returns links such that chainN leads to "dir" through N of them.
func chain(n int) []string {
	links := []string{"chain1 -> dir"}
	for i := 2; i <= n; i++ {
		links = append(links, fmt.Sprintf("chain%d -> chain%d", i, i-1))
	}
	return links
}

// A stage is a scene on disk, with one of the two types open on it.
type stage struct {
	scene
	t     *testing.T
	open  opener
	top   string
	root  root
	fifo  *os.File
	built []string // The state of the tree as it was built.
}

func newStage(t *testing.T, s scene, open opener) *stage {
	st := &stage{scene: s, t: t, open: open, top: filepath.Join(testenv.Dir(t), "top")}
	st.build()
	st.built = st.state()
	t.Cleanup(st.remove)
	return st
}

func (st *stage) build() {
	entries := []string{"outside/secret", "root/spare", "root/sparedir/"}
	for _, entry := range st.entries {
		entries = append(entries, "root/"+entry)
	}
	testenv.Build(st.t, st.top, entries...)
	dir := filepath.Join(st.top, "root")
	var err error
	if st.special {
		require.NoError(st.t, unix.Mknod(dir+"/socket", unix.S_IFSOCK|0o644, 0))
		require.NoError(st.t, unix.Mkfifo(dir+"/fifo", 0o644))
		// While both ends are open, opening the FIFO again does not wait.
		st.fifo, err = os.OpenFile(dir+"/fifo", os.O_RDWR, 0)
		require.NoError(st.t, err)
	}
	st.lock()
	st.root, err = st.open(dir)
	require.NoError(st.t, err)
}

func (st *stage) lock() {
	for name, mode := range st.modes {
		require.NoError(st.t, os.Chmod(filepath.Join(st.top, "root", name), mode))
	}
}

func (st *stage) remove() {
	require.NoError(st.t, st.root.Close())
	if st.special {
		require.NoError(st.t, st.fifo.Close())
	}
	if st.modes != nil {
		st.state() // It unlocks every directory.
	}
	require.NoError(st.t, os.RemoveAll(st.top))
}

// state describes each entry of the tree. It unlocks a directory that it could not enter.
func (st *stage) state() (lines []string) {
	require.NoError(st.t, filepath.WalkDir(st.top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		text, _ := describeInfo(info, nil)
		if info.Mode().Type() == fs.ModeSymlink {
			target, _ := os.Readlink(path)
			text += " -> " + target
		}
		text = fmt.Sprintf("%s (%s, group %d, old %v)", path, text, info.Sys().(*syscall.Stat_t).Gid, info.ModTime().Equal(longAgo))
		lines = append(lines, strings.ReplaceAll(text, st.top, "$TOP"))
		if info.IsDir() && info.Mode()&0o700 != 0o700 {
			return os.Chmod(path, 0o700)
		}
		return nil
	}))
	return lines
}

// An outcome is all that a call did.
type outcome struct {
	class   string // "ok", or the class of the error
	result  string
	changes string
}

// String gives the short form in which the list of differences has an outcome.
func (o outcome) String() string {
	if o.class != "ok" && o.changes != "" {
		return o.class + "+changes"
	}
	return o.class
}

var reportedName = regexp.MustCompile(` «[^»]*»`)

// unnamed leaves out the names that a file or a FileInfo gave for itself.
func (o outcome) unnamed() outcome {
	o.result = reportedName.ReplaceAllString(o.result, "")
	return o
}

// try makes one call, and leaves the tree as it was built.
func (st *stage) try(callName, name string) outcome {
	do, isWrite := writes[callName]
	if !isWrite {
		do = reads[callName]
	}
	result, err := do(st.root, strings.ReplaceAll(spell(name), "$TOP", st.top))
	o := outcome{class: class(err)}
	if err == nil {
		o.result = strings.ReplaceAll(result, st.top, "$TOP")
	}
	if !isWrite {
		return o
	}
	if now := st.state(); slices.Equal(now, st.built) {
		st.lock()
	} else {
		o.changes = fmt.Sprint("gone: ", without(st.built, now), " new: ", without(now, st.built))
		st.remove()
		st.build()
	}
	return o
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// A trial is one call with one name.
type trial struct{ call, name string }

// play makes every call with every name of a scene.
func play(t *testing.T, s scene, open opener) map[trial]outcome {
	st, outcomes := newStage(t, s, open), map[trial]outcome{}
	st.lock()
	for _, call := range slices.AppendSeq(slices.Collect(maps.Keys(reads)), maps.Keys(writes)) {
		for _, name := range s.names {
			if name == "fifo" && strings.HasSuffix(call, "ReadFile") {
				continue // os.Root would wait for ever. TestOtherDifferences has this case.
			}
			if _, unconfined := st.root.(plain); unconfined && !comparedWithOS(trial{call, name}) {
				continue
			}
			outcomes[trial{call, name}] = st.try(call, name)
		}
	}
	return outcomes
}
