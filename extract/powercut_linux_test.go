package extract_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// A disk is a mounted image.
type disk struct{ image, top string }

// mountCopy mounts a copy of an image. That of a mounted one is what a power cut would leave.
func mountCopy(t *testing.T, image string) disk {
	dir := testenv.Tree(t, "top/")
	d := disk{filepath.Join(dir, "image"), filepath.Join(dir, "top")}
	options := "loop"
	if strings.Contains(t.Name(), "/xfs/") {
		options += ",nouuid"
	}
	program(t, dir, "cp", "--sparse=always", image, d.image)
	program(t, dir, "mount", "-o", options, d.image, d.top)
	t.Cleanup(func() { assert.NoError(t, unix.Unmount(d.top, unix.MNT_DETACH)) })
	return d
}

func (d disk) sync(t *testing.T, call func(fd int) error) {
	f, err := os.Create(filepath.Join(d.top, "unrelated"))
	require.NoError(t, err)
	require.NoError(t, errors.Join(call(int(f.Fd())), f.Close()))
}

func release(files int, version, mode string) (members list) {
	members = list{"./ @751"}
	for i := range files {
		members = append(members, fmt.Sprintf("d%d/%s%d = %s @%s", i%4, map[bool]string{true: "f", false: version}[i%2 == 0], i, strings.Repeat(version, 100), mode))
	}
	return members
}

func TestPowerCut(t *testing.T) {
	if os.Getenv("CONTAINMENT_TEST_ENV") != "powercut" {
		t.Skip("needs the mount namespace of .ci/testenv powercut")
	}
	cases := []struct {
		name, dir string
		o         extract.Options
		members   list
	}{
		{"Replace", "site", *replacing, release(200, "new", "644")},
		{"Replace large", "site", *replacing, release(1500, "new", "644")},
		{"Replace unreadable", "site", *replacing, release(200, "new", "200")},
		{"Merge", "site", *merging, release(200, "new", "644")},
		{"Merge links", "empty", *mergingLinks, append(release(20, "new", "644"), "d1/l -> ../d0/f0")},
		{"new", "new", extract.Options{}, release(20, "new", "644")},
		{"new parents", "a/b/new", extract.Options{}, release(20, "new", "644")},
		{"by link", "releases/v2", extract.Options{}, release(20, "new", "644")},
	}
	for kind, mkfs := range map[string]list{"ext4": {"mkfs.ext4", "-qE", "lazy_itable_init=0"}, "xfs": {"mkfs.xfs", "-q"}} {
		blank := filepath.Join(testenv.Tree(t, "image"), "image")
		require.NoError(t, os.Truncate(blank, 300<<20))
		program(t, ".", mkfs[0], append(mkfs[1:], blank)...)
		for _, c := range cases {
			for _, noSync := range []bool{false, true} {
				t.Run(fmt.Sprint(kind, "/", c.name, "/NoSync=", noSync), func(t *testing.T) {
					d, o := mountCopy(t, blank), c.o
					s := storeIn(t, d.top, "empty/", "releases/v1/f", "current -> releases/v1")
					s.accepts(asTar, "site", tarOf(t, release(200, "old", "644")...), nil)
					var err error
					o.NoSync = noSync
					s.giveAway()
					d.sync(t, unix.Syncfs)
					asOwner(func() { err = asTar.unpack(t.Context(), s.Root, c.dir, tarOf(t, c.members...), &o) })
					require.NoError(t, err)
					if c.name == "by link" {
						require.NoError(t, errors.Join(s.Symlink(c.dir, "next"), s.Rename("next", "current")))
						top, err := s.Open(".")
						require.NoError(t, errors.Join(err, top.Sync(), top.Close()))
					}
					atOnce := mountCopy(t, d.image)
					d.sync(t, unix.Fsync) // This commits the journal, which may be ahead of the files' content.
					later := mountCopy(t, d.image)

					want, _ := s.visible()
					for _, cut := range []disk{atOnce, later} {
						got, _ := storeIn(t, cut.top).visible()
						if noSync {
							assert.NotEqual(t, want, got, "the control loses")
						} else {
							assert.Equal(t, want, got)
						}
					}
				})
			}
		}
	}
}
