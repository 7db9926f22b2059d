package extract_test

import (
	"archive/tar"
	"archive/zip"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// The archives in refused go to store/out, so ../neighbor and ../../secret exist.
// Similar archives that stay inside are in accepted.
var refused = []struct {
	name    string
	strip   int
	members list
	want    error
	culprit string
	unix    bool // Windows collapses ".." as text
}{
	{name: "climbs", members: list{"../../secret = x"}, want: containment.ErrEscapes, culprit: "../../secret"},
	{name: "climbs inside", members: list{"a/", "a/../f"}, want: containment.ErrEscapes, culprit: "a/../f"},
	{name: "climbs back in", members: list{"../out/f"}, want: containment.ErrEscapes, culprit: "../out/f"},
	{name: "parent", members: list{"../"}, want: containment.ErrEscapes, culprit: "../"},
	{name: "climb stripped", strip: 1, members: list{"../f"}, want: containment.ErrEscapes, culprit: "../f"},
	{name: "absolute", members: list{"/f"}, want: containment.ErrEscapes, culprit: "/f"},
	{name: "absolute directory", members: list{"/d/"}, want: containment.ErrEscapes, culprit: "/d/"},
	{name: "two slashes", members: list{"//"}, want: containment.ErrEscapes, culprit: "//"},
	{name: "absolute stripped", strip: 1, members: list{"/p/f"}, want: containment.ErrEscapes, culprit: "/p/f"},
	{name: "unprintable", members: list{"../\x1b[2J"}, want: fs.ErrPermission, culprit: `"../\x1b[2J"`, unix: true},
	{name: "no name", members: list{" = 1"}, want: containment.ErrInvalidName},
	{name: "file as top", members: list{". = 1"}, want: containment.ErrIsRoot, culprit: "."},
	{name: "link as top", members: list{". -> f"}, want: containment.ErrIsRoot, culprit: "."},
	{name: "link stripped to top", strip: 1, members: list{"p -> ..", "p/neighbor = x"}, want: containment.ErrIsRoot, culprit: "p"},
	{name: "below a file", members: list{"f", "f/a/g"}, want: extract.ErrFormat, culprit: "f/a/g"},
	{name: "file over full directory", members: list{"d/f", "d"}, want: extract.ErrFormat, culprit: "d"},

	{name: "through link out", members: list{"l -> ..", "l/neighbor = x"}, want: containment.ErrSymlink, culprit: "l/neighbor"},
	{name: "through link inside", members: list{"d/", "l -> d", "l/f"}, want: containment.ErrSymlink, culprit: "l/f"},
	{name: "through dangling link", members: list{"l -> d", "l/a/b/"}, want: containment.ErrSymlink, culprit: "l/a/b/"},
	{name: "through former directory", members: list{"d/", "e/", "d -> e", "d/f"}, want: containment.ErrSymlink, culprit: "d/f"},

	{name: "absolute link", members: list{"l -> /"}, want: containment.ErrEscapes, culprit: "l"},
	{name: "absolute link replaced", members: list{"l -> /", "l"}, want: containment.ErrEscapes, culprit: "l"},
	{name: "link out", members: list{"./a/l -> ../../neighbor"}, want: containment.ErrEscapes, culprit: "./a/l"},
	{name: "link to parent", members: list{"l -> .."}, want: containment.ErrEscapes, culprit: "l"},
	{name: "out through another link", members: list{"a/b/c/l -> up/neighbor", "a/b/c/up -> ../../../.."}, want: containment.ErrEscapes, culprit: "a/b/c/l"},
	{name: "dangles outside", members: list{"l -> ../missing"}, want: containment.ErrEscapes, culprit: "l"},
	{name: "link back in", members: list{"f", "l -> ../out/f"}, want: containment.ErrEscapes, culprit: "l"},
	{name: "out once stripped", strip: 1, members: list{"p/f", "p/l -> ../p/f"}, want: containment.ErrEscapes, culprit: "p/l"},
	{name: "inside only as text", members: list{"s -> .", "l -> s/s/../../neighbor"}, want: containment.ErrEscapes, culprit: "l", unix: true},
	{name: "redirected by a new link", members: list{"l -> d/../neighbor", "d -> ."}, want: containment.ErrEscapes, culprit: "l", unix: true},
	{name: "redirected by a replacement", members: list{"a/", "s -> a", "l -> s/../neighbor", "s -> ."}, want: containment.ErrEscapes, culprit: "l", unix: true},
	{name: "loop", members: list{"a -> b", "b -> a"}, want: containment.ErrUnresolved, culprit: "a"},
	{name: "file as directory", members: list{"f", "l -> f/g"}, want: containment.ErrUnresolved, culprit: "l"},
	{name: "up from nowhere", members: list{"l -> missing/../f", "f"}, want: containment.ErrUnresolved, culprit: "l", unix: true},
	{name: "empty target", members: list{"l -> "}, want: containment.ErrInvalidName, culprit: "l"},

	{name: "hard link out", members: list{"h => ../neighbor"}, want: containment.ErrEscapes, culprit: "h"},
	{name: "hard link absolute", members: list{"f", "h => /f"}, want: containment.ErrEscapes, culprit: "h"},
	{name: "hard link to the store", members: list{"h => neighbor"}, want: containment.ErrNotRegular, culprit: "h"},
	{name: "hard link to later", members: list{"h => f", "f"}, want: containment.ErrNotRegular, culprit: "h"},
	{name: "hard link to itself", members: list{"h => h"}, want: containment.ErrNotRegular, culprit: "h"},
	{name: "hard link to directory", members: list{"d/", "h => d"}, want: containment.ErrNotRegular, culprit: "h"},
	{name: "hard link to link that leads out from there", members: list{"f", "a/l -> ../f", "h => a/l"}, want: containment.ErrEscapes, culprit: "h"},
	{name: "hard link by way of link", members: list{"d/f", "l -> d", "h => l/f"}, want: containment.ErrNotRegular, culprit: "h"},
	{name: "hard link to skipped", strip: 1, members: list{"f", "p/h => f"}, want: containment.ErrNotRegular, culprit: "p/h"},
}

func TestRefused(t *testing.T) {
	testenv.NoLeaks(t)
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		for _, c := range refused {
			t.Run(c.name, func(t *testing.T) {
				if c.unix {
					testenv.NeedUnix(t)
				}
				eachFormat(t, c.members, func(t *testing.T, f format) {
					s := newStore(t, "neighbor")
					data := f.pack(t, slices.Concat(list{"ok/ro/ @555", "ok/ro/f"}, c.members)...)
					o := &extract.Options{AllowLinks: true, StripComponents: c.strip, Inspect: func(fs.FS) error {
						t.Error("Inspect saw a tree that had not been checked")
						return nil
					}}
					assert.Contains(t, s.refuses(c.want, f, "out", data, o), "extract "+c.culprit+": ")

					// Under Chroot, ".." would stop at the top and "/" would be inside.
					chroot, err := s.With(containment.Chroot())
					require.NoError(t, err)
					defer func() { _ = chroot.Close() }()
					(&store{chroot, t, s.top}).refuses(c.want, f, "out", data, o)
				})
			})
		}
	})
}

// TestRefusedLinkWouldLeadOut shows what the refused links would do.
func TestRefusedLinkWouldLeadOut(t *testing.T) {
	testenv.NeedUnix(t)
	s := newStore(t, "neighbor", "out/s -> .", "out/l -> s/../neighbor")
	data, err := os.ReadFile(filepath.Join(s.Name(), "out", "l"))
	require.NoError(t, err)
	assert.Equal(t, "store/neighbor", string(data))
}

// On gVisor, O_NOFOLLOW does not stop an open with O_DIRECTORY from following a link.
func TestLinkThenMemberBelowIt(t *testing.T) {
	testenv.NeedUnix(t) // On Windows l is a link to a file, and nothing lies below it.
	for _, member := range (list{"l/secret = x", "l/store/new = x", "l/new/", "l/new -> x", "l/new => f", "h => l/secret"}) {
		members := list{"f", "l -> ../..", member}
		eachFormat(t, members, func(t *testing.T, f format) {
			s := newStore(t)
			s.refuses(fs.ErrPermission, f, "out", f.pack(t, members...), &extract.Options{AllowLinks: true, Progress: func(name string, _ int64) {
				if name == "l" {
					assert.FileExists(t, filepath.Join(s.Name(), s.stagingIn("."), "l", "secret"), "an unguarded call would get there")
				}
			}})
		})
	}
}

func TestRefusalsNameTheOption(t *testing.T) {
	s, data := newStore(t, "taken/", "file"), tarOf(t, "a = 12", "b")
	assert.Regexp(t, "^Options.Merge is not set: extract taken: ", s.refuses(fs.ErrExist, asTar, "taken", data, nil))
	assert.Regexp(t, "; see Options.Merge$", s.refuses(fs.ErrExist, asTar, ".", data, nil))
	assert.Regexp(t, "; see Options.MaxBytes$", s.refuses(extract.ErrLimit, asTar, "out", data, &extract.Options{MaxBytes: 1}))
	assert.Regexp(t, "; see Options.MaxEntries$", s.refuses(extract.ErrLimit, asTar, "out", data, &extract.Options{MaxEntries: 1}))
	assert.Regexp(t, "; see Options.Skip$", s.refuses(containment.ErrNotRegular, asTar, "out", retype(tarOf(t, "x"), tar.TypeFifo), nil))
	assert.NotContains(t, s.refuses(fs.ErrExist, asTar, "file", data, nil), "Options")
	assert.NotContains(t, s.refuses(containment.ErrEscapes, asTar, "out", tarOf(t, "../f"), nil), "Options")
}

func TestAbsoluteNameOfRealFile(t *testing.T) {
	eachFormat(t, nil, func(t *testing.T, f format) {
		s := newStore(t)
		s.unchanged(func() {
			data := f.pack(t, filepath.ToSlash(s.top)+"/secret = x")
			require.ErrorIs(t, f.unpack(t.Context(), s.Root, "out", data, nil), containment.ErrEscapes)
		})
	})
}

func TestLinksAreOffByDefault(t *testing.T) {
	for _, members := range []list{{"f", "l -> f"}, {"f", "l => f"}} {
		eachFormat(t, members, func(t *testing.T, f format) {
			s, data := newStore(t, "full/other"), f.pack(t, members...)
			assert.Regexp(t, "^extract l: .*links were not enabled; see Options.AllowLinks or Options.Skip$", s.refuses(containment.ErrSymlink, f, "out", data, nil))
			assert.Contains(t, s.refuses(containment.ErrSymlink, f, "full", data, mergingLinks), "merge")
			s.accepts(f, "out", data, withLinks)
		})
	}
}

func TestLinkErrorNamesTheTarget(t *testing.T) {
	needLinks(t)
	assert.Equal(t, "extract l: link to ../x: path escapes the root: it leaves the destination; see Options.Skip",
		newStore(t).refuses(containment.ErrEscapes, asTar, "out", tarOf(t, "l -> ../x"), withLinks))
}

// lazy is a reader that is made at its first read.
type lazy struct {
	open func() io.Reader
	r    io.Reader
}

func (l *lazy) Read(p []byte) (int, error) {
	if l.r == nil {
		l.r = l.open()
	}
	return l.r.Read(p)
}

// stagingIn returns the name of the one staging directory in dir.
func (s *store) stagingIn(dir string) string {
	s.t.Helper()
	names, err := fs.Glob(s.FS(), strings.TrimPrefix(dir+"/.containment-*.tmp", "./"))
	require.NoError(s.t, err)
	require.Len(s.t, names, 1)
	return names[0]
}

// An uploader can list the store while the upload goes on.
func TestStagingNameIsOfNoUse(t *testing.T) {
	needLinks(t)
	for member, o := range map[string]*extract.Options{"l -> ../%s/f": withLinks, "%s/f = swapped": merging} {
		s, dir, want := newStore(t), "out", containment.ErrEscapes
		if o.Merge {
			dir, want = ".", fs.ErrExist
		}
		s.unchanged(func() {
			require.ErrorIs(t, extract.Tar(t.Context(), s.Root, dir, &lazy{open: func() io.Reader {
				return strings.NewReader(string(tarOf(t, "f", fmt.Sprintf(member, s.stagingIn(".")))))
			}}, o), want)
		})
	}
}

// retype changes the type of an archive's first member.
func retype(data []byte, typeflag byte) []byte {
	data[156] = typeflag
	copy(data[148:156], "        ")
	sum := 0
	for _, b := range data[:512] {
		sum += int(b)
	}
	copy(data[148:], fmt.Sprintf("%06o\x00", sum))
	return data
}

func TestSpecialFiles(t *testing.T) {
	s := newStore(t)
	for typeflag, what := range map[byte]string{tar.TypeChar: "device", tar.TypeBlock: "device", tar.TypeFifo: "FIFO"} {
		assert.Regexp(t, "^extract x: .*"+what, s.refuses(containment.ErrNotRegular, asTar, "out", retype(tarOf(t, "x"), typeflag), withLinks))
	}
	for mode, what := range map[fs.FileMode]string{fs.ModeDevice: "device", fs.ModeNamedPipe: "FIFO", fs.ModeSocket: "socket"} {
		assert.Regexp(t, "^extract x: .*"+what, s.refuses(containment.ErrNotRegular, asZip, "out", writeZip(t, func(w *zip.Writer) {
			h := &zip.FileHeader{Name: "x"}
			h.SetMode(mode | 0o644)
			addToZip(t, w, h, "")
		}), withLinks))
	}
	assert.Contains(t, s.refuses(extract.ErrFormat, asTar, "out", retype(tarOf(t, "x"), 'M'), nil), "type 'M'")
	s.accepts(asTar, "out", retype(tarOf(t, "x"), tar.TypeReg), nil)
}

func TestZipNamesAsWindowsReadsThem(t *testing.T) {
	s := newStore(t)
	for _, name := range (list{`..\..\secret`, `a\..\..\f`, `a/..\f`, `\f`, `\\host\share\f`, `C:\f`, "c:/f"}) {
		assert.Contains(t, s.refuses(containment.ErrEscapes, asZip, "out", windowsZip(t, name), nil), name)
		s.refuses(containment.ErrEscapes, asZip, "out", zipOf(t, name), nil)
	}
	s.refuses(containment.ErrInvalidName, asZip, "out", zipOf(t, "a\x00b"), nil)
	s.refuses(containment.ErrEscapes, asZip, "out", writeZip(t, func(w *zip.Writer) {
		addToZip(t, w, &zip.FileHeader{Name: "fine", Extra: unicodePath("fine", "../f")}, "")
	}), nil)
}

func TestNamesThatWindowsMisreads(t *testing.T) {
	if runtime.GOOS != "windows" {
		t.Skip("needs Windows")
	}
	for _, name := range (list{`a\b`, `..\f`, "NUL", "f:stream", "f."}) {
		newStore(t).refuses(containment.ErrInvalidName, asTar, "out", tarOf(t, "d/"+name), nil)
	}
}

func TestComponentTooLong(t *testing.T) {
	testenv.NeedUnix(t)
	newStore(t).refuses(syscall.ENAMETOOLONG, asTar, "out", tarOf(t, strings.Repeat("n", 300)), nil)
}

func TestFoldedCaseHidesNoLink(t *testing.T) {
	if needLinks(t); !testenv.FoldsCase(t) {
		t.Skip("needs a file system that folds case")
	}
	s := newStore(t, "neighbor")
	s.refuses(containment.ErrSymlink, asTar, "out", tarOf(t, "L -> ..", "l/neighbor = x"), withLinks)
	s.refuses(containment.ErrEscapes, asTar, "out", tarOf(t, "s/", "l -> s/../neighbor", "S -> ."), withLinks)
	s.refuses(containment.ErrEscapes, asTar, "out", tarOf(t, "a/f", "a/F -> ../g", "h => a/f"), withLinks)
	s.refuses(fs.ErrExist, asTar, "NEIGHBOR", tarOf(t, "f"), nil)
	s.refuses(fs.ErrExist, asTar, ".", tarOf(t, "NEIGHBOR/f"), merging)
}

// GODEBUG can make the standard readers object to names, with errors of their own.
func TestInsecurePathSettings(t *testing.T) {
	t.Setenv("GODEBUG", "tarinsecurepath=0,zipinsecurepath=0")
	s := newStore(t)
	s.refuses(containment.ErrEscapes, asTar, "out", tarOf(t, "../f"), nil)
	s.accepts(asZip, "out", windowsZip(t, `a\b`), nil)
}
