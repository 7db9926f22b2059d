//go:build !containment_portable && !containment_bsd

package confine_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

const seLinux, smack = "security.selinux", "security.SMACK64"

var secretLabels = map[string]string{seLinux: "system_u:object_r:shadow_t:s0\x00", smack: "Secret"}

func setLabel(t *testing.T, path, attribute, label string) {
	if err := unix.Setxattr(path, attribute, []byte(label), 0); err != nil {
		t.Skip("needs the right to set a security label:", err)
	}
}

func labelOf(path, attribute string) string {
	buf := make([]byte, 256)
	n, _ := unix.Getxattr(path, attribute, buf)
	return string(buf[:max(n, 0)])
}

// temporary returns the path of the one temporary file in dir.
func temporary(t *testing.T, dir string) string {
	temps, _ := filepath.Glob(dir + "/.containment-*")
	require.Len(t, temps, 1)
	return temps[0]
}

func TestPutKeepsASecurityLabel(t *testing.T) {
	for attribute, label := range secretLabels {
		top := testenv.Tree(t, "f", "late")
		setLabel(t, top+"/f", attribute, label)
		root := roottest.OpenRoot(t, top)
		require.NoError(t, root.PutFunc("f", 0o644, func(io.Writer) error {
			assert.Equal(t, label, labelOf(temporary(t, top), attribute), "before the first byte")
			return nil
		}))
		assert.Equal(t, label, labelOf(top+"/f", attribute))

		require.NoError(t, root.PutFunc("late", 0o644, func(io.Writer) error {
			return unix.Setxattr(top+"/late", attribute, []byte(label), 0)
		}))
		assert.Equal(t, label, labelOf(top+"/late", attribute), "a label that was set meanwhile")
	}
}

func TestPutFailsWhereItMayNotKeepALabel(t *testing.T) {
	roottest.InChild(t, func(string) {
		top := testenv.Tree(t, seLinux, smack, "plain", "other-user", "other-type")
		for attribute, label := range secretLabels {
			setLabel(t, top+"/"+attribute, attribute, label)
		}
		if err := testenv.RefuseCall(unix.SYS_FSETXATTR, unix.EACCES); err != nil {
			t.Skip("needs seccomp:", err)
		}
		root, before := roottest.OpenRoot(t, top), testenv.Snapshot(t, top)
		for attribute := range secretLabels {
			err := root.PutFunc(attribute, 0o644, func(io.Writer) error { t.Error("it writes without the label"); return nil })
			assert.ErrorIs(t, err, fs.ErrPermission)
			assert.ErrorContains(t, err, "label cannot be kept")
		}
		assert.Equal(t, before, testenv.Snapshot(t, top))
		assert.NoError(t, root.Put("plain", strings.NewReader("new"), 0o644))

		for name, c := range map[string]struct {
			label string
			want  error
		}{
			"other-user": {"unconfined_u:object_r:shadow_t:s0\x00", nil},
			"other-type": {"system_u:object_r:etc_t:s0\x00", fs.ErrPermission},
		} {
			assert.ErrorIs(t, root.PutFunc(name, 0o644, func(io.Writer) error {
				setLabel(t, temporary(t, top), seLinux, secretLabels[seLinux]) // A policy would have done that.
				setLabel(t, top+"/"+name, seLinux, c.label)
				return nil
			}), c.want, name)
		}
	}, "confined")
}

// In the child, the ids below 1000 and the overflow id 65534 are mapped, as in a rootless container.
func TestPutGivesNothingToTheOverflowID(t *testing.T) {
	want := map[string]string{
		"unmapped": "0:0 600", "public": "0:0 644", "unmapped-owner": "0:33 640", "unmapped-group": "500:0 600", "mapped": "500:33 640",
		"tmp/planted": "0:0 600",
	}
	if top := os.Getenv(roottest.ChildVar); top != "" {
		require.Equal(t, "65534:65534 640", accessOf(t, top+"/unmapped"))
		require.NoError(t, os.Chown(top+"/control", 65534, 65534), "a file can be given to the overflow id")
		for name := range want {
			require.NoError(t, roottest.OpenRoot(t, top).Put(name, strings.NewReader("new"), 0o644), name)
		}
		return
	}
	top := testenv.Tree(t, "unmapped", "public", "unmapped-owner", "unmapped-group", "mapped", "tmp/planted", "control", "nobody")
	give(t, top+"/unmapped", 2000, 2000, 0o640)
	give(t, top+"/public", 2000, 2000, 0o644)
	give(t, top+"/unmapped-owner", 2000, 33, 0o640)
	give(t, top+"/unmapped-group", 500, 2000, 0o640)
	give(t, top+"/mapped", 500, 33, 0o640)
	give(t, top+"/tmp", 0, 0, 0o777|fs.ModeSticky)
	give(t, top+"/tmp/planted", 2000, 2000, 0o666)

	ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: 0, Size: 1000}, {ContainerID: 65534, HostID: 65534, Size: 1}}
	child := roottest.Child(t, top)
	child.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}
	out, err := child.CombinedOutput()
	if child.ProcessState == nil {
		t.Skip("needs user namespaces:", err)
	}
	require.NoError(t, err, "%s", out)
	for name, access := range want {
		assert.Equal(t, access, accessOf(t, top+"/"+name), name)
	}

	if ranges, _ := os.ReadFile("/proc/self/uid_map"); strings.Contains(string(ranges), "4294967295") {
		give(t, top+"/nobody", 65534, 65534, 0o640)
		require.NoError(t, roottest.OpenRoot(t, top).Put("nobody", strings.NewReader("new"), 0o644))
		assert.Equal(t, "65534:65534 640", accessOf(t, top+"/nobody"), "where all ids are mapped, it is an ordinary one")
	}
}
