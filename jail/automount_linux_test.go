package jail_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

// The test plays the automounter. The kernel triggers no mount for the process
// group of that, so the jail is made in a child process with a group of its own.
func TestRootThatIsAnAutoMountPoint(t *testing.T) {
	if point := os.Getenv("JAIL_TEST_AUTOMOUNT"); point != "" {
		trigger, err := os.Lstat(point)
		require.NoError(t, err)
		b := jailed(t, point, jail.Config{Root: point, ReadOnly: list("ro")})
		b.writes("f", "f")
		b.writes("$TOP/g", "g")
		b.reads("$TOP/f", "by f")
		assert.ErrorIs(t, b.put("ro"), jail.ErrReadOnly)
		mounted, err := b.Stat(".")
		require.NoError(t, err)
		assert.False(t, os.SameFile(trigger, mounted))
		return
	}
	testenv.OnMount(t, testenv.VFAT) // The environment that has vfat also has autofs.
	point := testenv.Dir(t)
	requests, kernel, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _, _ = requests.Close(), kernel.Close() }()
	options := fmt.Sprintf("fd=%d,minproto=5,maxproto=5,direct", kernel.Fd())
	require.NoError(t, unix.Mount("test", point, "autofs", 0, options))
	defer func() { _, _ = unix.Unmount(point, unix.MNT_DETACH), unix.Unmount(point, unix.MNT_DETACH) }()
	control, err := os.Open(point)
	require.NoError(t, err)
	defer func() { _ = control.Close() }()

	go func() {
		const ready = 0x9360 // AUTOFS_IOC_READY
		packet := make([]byte, 512)
		if _, err := requests.Read(packet); err == nil {
			assert.NoError(t, unix.Mount("tmpfs", point, "tmpfs", 0, ""))
			assert.NoError(t, unix.IoctlSetInt(int(control.Fd()), ready, int(binary.NativeEndian.Uint32(packet[8:]))))
		}
	}()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=30s")
	child.Env = append(os.Environ(), "JAIL_TEST_AUTOMOUNT="+point)
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := child.CombinedOutput()
	assert.NoError(t, err, string(out))
	assert.FileExists(t, point+"/g")
}
