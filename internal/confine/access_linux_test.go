//go:build !containment_portable && !containment_bsd

package confine_test

import (
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

const accessACL, defaultACL = "system.posix_acl_access", "system.posix_acl_default"

// aclFor returns an ACL by which the owner and user 7 may read and write, and the
// file's group has the given bits.
func aclFor(group uint16) []byte {
	acl := binary.LittleEndian.AppendUint32(nil, 2)
	for _, entry := range [][2]uint16{{0x01, 6}, {0x02, 6}, {0x04, group}, {0x10, 6}, {0x20, 0}} {
		id := ^uint32(0)
		if entry[0] == 0x02 {
			id = 7
		}
		acl = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(acl, entry[0]), entry[1])
		acl = binary.LittleEndian.AppendUint32(acl, id)
	}
	return acl
}

func setACL(t *testing.T, path, attribute string, acl []byte) {
	if err := unix.Setxattr(path, attribute, acl, 0); err != nil {
		t.Skip("needs ACLs:", err)
	}
}

func aclOf(path string) []byte {
	buf := make([]byte, 256)
	if n, err := unix.Getxattr(path, accessACL, buf); err == nil {
		return buf[:n]
	}
	return nil
}

func give(t *testing.T, path string, owner, group int, mode fs.FileMode) {
	if err := os.Chown(path, owner, group); err != nil {
		t.Skip("needs the right to give a file away:", err)
	}
	require.NoError(t, os.Chmod(path, mode))
}

func accessOf(t *testing.T, path string) string {
	var st unix.Stat_t
	require.NoError(t, unix.Stat(path, &st))
	return fmt.Sprintf("%d:%d %o", st.Uid, st.Gid, st.Mode&0o7777)
}

func TestPutKeepsOwnerAndGroup(t *testing.T) {
	top := testenv.Tree(t, "f")
	give(t, top+"/f", 1000, 33, 0o640|fs.ModeSetuid)
	require.NoError(t, roottest.OpenRoot(t, top).PutFunc("f", 0o666, func(io.Writer) error {
		temps, err := filepath.Glob(top + "/.containment-*")
		require.Len(t, temps, 1)
		assert.Equal(t, "0:0 600", accessOf(t, temps[0]), "the caller's group cannot open it early")
		return err
	}))
	assert.Equal(t, "1000:33 640", accessOf(t, top+"/f"))
}

func TestPutKeepsTheACLAndAddsNone(t *testing.T) {
	top := testenv.Tree(t, "with", "without", "unreadable")
	setACL(t, top+"/with", accessACL, aclFor(0))
	require.NoError(t, os.Chmod(top+"/without", 0o660))
	require.NoError(t, os.Chmod(top+"/unreadable", 0o220))
	setACL(t, top, defaultACL, aclFor(4))
	root := roottest.OpenRoot(t, top)
	for _, name := range []string{"with", "without", "unreadable"} {
		acl, access := aclOf(top+"/"+name), accessOf(t, top+"/"+name)
		require.NoError(t, root.Put(name, strings.NewReader("new"), 0o666))
		assert.Equal(t, acl, aclOf(top+"/"+name), name)
		assert.Equal(t, access, accessOf(t, top+"/"+name), name)
	}
	require.NoError(t, root.Put("new", strings.NewReader("new"), 0o666))
	assert.Equal(t, aclFor(4), aclOf(top+"/new"), "a new file inherits as usual")
}

func TestNobodyGainsWherePutMayNotKeepTheGroup(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs the right to become another user")
	}
	roottest.InChild(t, func(string) {
		top := testenv.Tree(t, "theirs", "shut-out", "ours", "acl")
		give(t, top, 500, 500, 0o755)
		give(t, top+"/theirs", 1000, 33, 0o664)
		give(t, top+"/shut-out", 1000, 33, 0o604)
		give(t, top+"/ours", 1000, 44, 0o660)
		give(t, top+"/acl", 500, 33, 0o600)
		setACL(t, top+"/acl", accessACL, aclFor(4))
		root := roottest.OpenRoot(t, top)

		require.NoError(t, syscall.Setgroups([]int{44}))
		require.NoError(t, syscall.Setegid(500))
		require.NoError(t, syscall.Seteuid(500))
		for _, name := range []string{"theirs", "shut-out", "ours", "acl"} {
			assert.NoError(t, root.Put(name, strings.NewReader("new"), 0o666), name)
		}
		require.NoError(t, syscall.Seteuid(0))

		for name, want := range map[string]string{"theirs": "500:500 644", "shut-out": "500:500 600", "ours": "500:44 660", "acl": "500:500 660"} {
			assert.Equal(t, want, accessOf(t, top+"/"+name), name)
		}
		assert.Equal(t, aclFor(0), aclOf(top+"/acl"), "user 7 keeps its access, and group 500 gets none")
	}, "as another user")
}

func TestPutAdoptsNothingFromAStrangerInAStickyDirectory(t *testing.T) {
	top := testenv.Tree(t, "tmp/planted", "tmp/mine", "plain/theirs")
	give(t, top+"/tmp", 0, 0, 0o777|fs.ModeSticky)
	give(t, top+"/tmp/planted", 1000, 1000, 0o666)
	give(t, top+"/tmp/mine", 0, 0, 0o666)
	give(t, top+"/plain/theirs", 1000, 1000, 0o666)
	root := roottest.OpenRoot(t, top)
	for name, want := range map[string]string{"tmp/planted": "0:0 600", "tmp/mine": "0:0 666", "plain/theirs": "1000:1000 666"} {
		require.NoError(t, root.Put(name, strings.NewReader("secret"), 0o600))
		assert.Equal(t, want, accessOf(t, top+"/"+name), name)
	}
}

func TestPutDecidesOnTheACLAndTheOwnerAtTheEnd(t *testing.T) {
	top := testenv.Tree(t, "revoked", "granted", "given")
	setACL(t, top+"/revoked", accessACL, aclFor(0))
	give(t, top+"/given", 1000, 33, 0o640)
	root := roottest.OpenRoot(t, top)
	for name, change := range map[string]func(path string) error{
		"revoked": func(path string) error { return unix.Removexattr(path, accessACL) },
		"granted": func(path string) error { return unix.Setxattr(path, accessACL, aclFor(4), 0) },
		"given":   func(path string) error { return os.Chown(path, 1001, 34) },
	} {
		var acl []byte
		var access string
		require.NoError(t, root.PutFunc(name, 0o666, func(io.Writer) error {
			err := change(top + "/" + name)
			acl, access = aclOf(top+"/"+name), accessOf(t, top+"/"+name)
			return err
		}))
		assert.Equal(t, acl, aclOf(top+"/"+name), name)
		assert.Equal(t, access, accessOf(t, top+"/"+name), name)
	}
}

// Closing any descriptor of a file drops the locks that the process holds on it.
func TestPutAndChmodKeepAnFcntlLock(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		top := testenv.Tree(t, "db")
		root := roottest.OpenRoot(t, top)
		db, err := os.OpenFile(top+"/db", os.O_RDWR, 0)
		require.NoError(t, err)
		defer func() { _ = db.Close() }()
		require.NoError(t, unix.FcntlFlock(db.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
		locked := func() bool { // A lock of the open file would conflict with that of the process.
			lock := unix.Flock_t{Type: unix.F_WRLCK}
			if err := unix.FcntlFlock(db.Fd(), unix.F_OFD_GETLK, &lock); err != nil {
				t.Skip("needs locks of open files:", err)
			}
			return lock.Type != unix.F_UNLCK
		}
		assert.Error(t, root.Put("db", iotest.ErrReader(io.ErrUnexpectedEOF), 0o644))
		assert.True(t, locked(), "after Put")
		assert.NoError(t, root.Chmod("db", 0o600))
		assert.True(t, locked(), "after Chmod")
		roottest.Content(t, top+"/db")
		assert.False(t, locked(), "the control")
	})
}

func TestChmodAndPutWithoutTheProcMount(t *testing.T) {
	roottest.InChild(t, func(string) {
		top := testenv.OnMount(t, testenv.Btrfs, "f", "victim", "proc/self/fd/")
		for fd := range 32 { // A directory that only looks like /proc must not be trusted.
			testenv.Build(t, top, fmt.Sprint("proc/self/fd/", fd, " -> /victim"))
		}
		setACL(t, top+"/f", accessACL, aclFor(0))
		t.Chdir("/")
		require.NoError(t, unix.Chroot(top))
		defer func() { require.NoError(t, unix.Chroot(".")) }()
		root := roottest.OpenRoot(t, "/")
		assert.NoError(t, root.Put("f", strings.NewReader("new"), 0o666))
		assert.Equal(t, aclFor(0), aclOf("/f"))
		assert.NoError(t, root.Chmod("f", 0o600))
		assert.Equal(t, "0:0 600", accessOf(t, "/f"))
		assert.Equal(t, "0:0 644", accessOf(t, "/victim"))
	}, "in a chroot")
}

// onSync calls before with the path of each file that is about to be synced.
func onSync(t *testing.T, before func(path string)) {
	if err := testenv.InterceptCall(unix.SYS_FSYNC, func(fd uint64) {
		path, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		before(path)
	}); err != nil {
		t.Skip("needs seccomp with a listener:", err)
	}
}

func TestPutLooksAgainAfterTheSync(t *testing.T) {
	roottest.InChild(t, func(string) {
		top := testenv.Tree(t, "f")
		onSync(t, func(path string) {
			if path != top {
				assert.NoError(t, os.Chmod(top+"/f", 0o600))
			}
		})
		require.NoError(t, roottest.OpenRoot(t, top).Put("f", strings.NewReader("new"), 0o666))
		roottest.AssertPerm(t, 0o600, top+"/f")
	}, "intercepted")
}

func TestTheDirectoryIsSyncedAfterTheRename(t *testing.T) {
	roottest.InChild(t, func(string) {
		top, synced := testenv.Dir(t), make(chan string, 100)
		onSync(t, func(path string) {
			if data, _ := os.ReadFile(top + "/f"); path == top {
				synced <- string(data)
			}
		})
		for _, p := range roottest.Publishers {
			require.NoError(t, p.Do(roottest.OpenRoot(t, top), "f", strings.NewReader(p.Name)))
			require.NotEmpty(t, synced, p.Name)
			for len(synced) > 0 { // A signal makes the call start again.
				assert.Equal(t, p.Name, <-synced)
			}
			require.NoError(t, os.Remove(top+"/f"))
		}
	}, "intercepted")
}

func TestPutNewDoesNotReplaceARivalThatComesAtTheLastMoment(t *testing.T) {
	roottest.InChild(t, func(call string) {
		top := testenv.Dir(t)
		rival := func(uint64) { assert.NoError(t, os.WriteFile(top+"/f", []byte("rival"), 0o644)) }
		numbers := map[string]uint32{"renameat2": unix.SYS_RENAMEAT2, "linkat": unix.SYS_LINKAT}
		if err := testenv.InterceptCalls([]uint32{numbers[call], sysRenameat}, rival); err != nil {
			t.Skip("needs seccomp with a listener:", err)
		}
		if call == "linkat" { // That is the way of NFS.
			if sysRenameat == unix.SYS_RENAMEAT2 {
				return // This processor has no other rename, for the control.
			}
			require.NoError(t, testenv.RefuseCall(unix.SYS_RENAMEAT2, unix.EINVAL))
		}
		for _, p := range roottest.Publishers {
			err := p.Do(roottest.OpenRoot(t, top), "f", strings.NewReader("new"))
			if p.Replaces { // This is the control.
				require.NoError(t, err, p.Name)
				assert.Equal(t, "new", roottest.Content(t, top+"/f"), p.Name)
			} else {
				assert.ErrorIs(t, err, fs.ErrExist, p.Name)
				assert.Equal(t, "rival", roottest.Content(t, top+"/f"), p.Name)
			}
			require.NoError(t, os.RemoveAll(top+"/f"))
			assert.Empty(t, testenv.Snapshot(t, top), p.Name)
		}
	}, "renameat2", "linkat")
}

func TestMkdirParentsSyncsEachDirectoryThatGetsAnEntry(t *testing.T) {
	roottest.InChild(t, func(string) {
		top, synced := testenv.Tree(t, "d/"), make(chan string, 100)
		onSync(t, func(path string) {
			entries, _ := os.ReadDir(path)
			synced <- fmt.Sprint(strings.TrimPrefix(path, top), entries)
		})
		root := roottest.OpenRoot(t, top)
		require.NoError(t, root.MkdirParents("d/x/y/f", 0o755))
		require.NoError(t, root.MkdirParents("d/x/y/g", 0o755))
		var got []string
		for len(synced) > 0 {
			got = append(got, <-synced)
		}
		assert.Equal(t, []string{"/d[d x/]", "/d/x[d y/]"}, slices.Compact(got)) // A signal makes a call start again.
	}, "intercepted")
}
