package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/test/testenv"
)

func init() {
	toys["touch"], toys["surroundings"], toys["spawn"] = touch, surroundings, spawn
	toys["die"] = func([]string) int {
		_ = unix.Kill(os.Getpid(), unix.SIGKILL)
		return 0
	}
	toys["no-landlock"] = func(args []string) int {
		if testenv.RefuseCall(unix.SYS_LANDLOCK_CREATE_RULESET, unix.ENOSYS) != nil {
			return 100
		}
		return runToy("contain", args)
	}
}

// touch tries each kind of access to a directory, and names those that worked.
// With no argument, it makes the directory in its own working directory.
func touch(args []string) int {
	dir := "mine"
	if len(args) > 0 {
		dir = args[0]
	} else {
		_ = os.MkdirAll("mine/empty", 0o755)
		for _, name := range []string{"f", "gone", "moved"} {
			_ = os.WriteFile("mine/"+name, nil, 0o644)
		}
	}
	fmt.Fprintln(os.Stderr, accesses(dir))
	return 0
}

func accesses(dir string) []string {
	opens := func(path string, flag int) error {
		fd, err := unix.Open(path, flag, 0o644)
		if err != nil {
			return err
		}
		return unix.Close(fd)
	}
	tried := map[string]error{
		"read":     opens(dir+"/f", unix.O_RDONLY),
		"chmod":    os.Chmod(dir+"/f", 0o600),
		"times":    os.Chtimes(dir+"/f", time.Unix(1, 0), time.Unix(1, 0)),
		"null":     opens(os.DevNull, unix.O_WRONLY|unix.O_TRUNC),
		"write":    opens(dir+"/f", unix.O_WRONLY),
		"truncate": os.Truncate(dir+"/f", 0),
		"create":   opens(dir+"/new", unix.O_RDONLY|unix.O_CREAT),
		"mkdir":    os.Mkdir(dir+"/dir", 0o755),
		"symlink":  os.Symlink("f", dir+"/link"),
		"fifo":     unix.Mkfifo(dir+"/fifo", 0o644),
		"socket":   unix.Mknod(dir+"/socket", unix.S_IFSOCK|0o644, 0),
		"link":     os.Link(dir+"/f", "linked"),
		"rename":   os.Rename(dir+"/moved", "moved"),
		"unlink":   unix.Unlink(dir + "/gone"),
		"rmdir":    unix.Rmdir(dir + "/empty"),
		"device":   unix.Mknod(dir+"/device", unix.S_IFCHR, int(unix.Mkdev(1, 3))), // the numbers of /dev/null
	}
	maps.DeleteFunc(tried, func(_ string, err error) bool { return err != nil })
	return slices.Sorted(maps.Keys(tried))
}

func TestVerifyConfinesTheCommand(t *testing.T) {
	top := inScratch(t, "user/f", "user/gone", "user/moved", "user/empty/")
	if !hasLandlock(t) {
		t.Skip("needs Landlock")
	}
	const all = "[chmod create device fifo link mkdir null read rename rmdir socket symlink times truncate unlink write]"
	user := filepath.Join(top, "user")
	unstopped := "stderr: [chmod null read times]\n"
	if landlockVersion() == 2 {
		unstopped = "stderr: [chmod null read times truncate]\n"
	}
	assert.Contains(t, verify(t, "guard", toy(t, "touch", user)...).err, unstopped, "the manual lists these")
	assert.Contains(t, verify(t, "guard", toy(t, "touch")...).err, strings.Replace(all, "device ", "", 1))
	control := verify(t, "guard -unconfined", toy(t, "touch", user)...).err
	assert.Contains(t, strings.Replace(control, "create fifo", "create device fifo", 1), all) // Only root can make a device.
	assert.NoError(t, os.WriteFile(filepath.Join(user, "f"), nil, 0o644), "only the command is confined")
}

// A newer kernel treats a ruleset of an older version as that version does.
func TestVerifyWithAnOlderLandlock(t *testing.T) {
	top := inScratch(t, "user/f", "user/gone", "user/moved", "user/empty/", "cwd/mine/f", "cwd/mine/moved")
	if !hasLandlock(t) {
		t.Skip("needs Landlock")
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		assert.ErrorIs(t, confineThreadWith(1, "."), errNoLandlock)
		assert.NoError(t, confineThreadWith(2, "."))
		assert.Equal(t, []string{"chmod", "null", "read", "times", "truncate"}, accesses(filepath.Join(top, "user")))
		assert.Subset(t, accesses("mine"), []string{"create", "link", "rename", "truncate", "write"})
	}()
	<-done
}

func TestVerifyNeedsLandlock(t *testing.T) {
	top := inScratch(t, "user/")
	for flag, runs := range map[string]bool{"-unconfined=false": false, "-unconfined": true} {
		user := filepath.Join(top, "user", flag)
		require.NoError(t, os.Mkdir(user, 0o755))
		args := toy(t, append([]string{"no-landlock", "verify", "guard", flag, "--"}, toy(t, "touch", user)...)...)
		cmd := exec.Command(args[0], args[1:]...)
		output, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() == 100 {
			t.Skip("needs seccomp")
		}
		assert.Equal(t, exitUsage, cmd.ProcessState.ExitCode())
		assert.Equal(t, !runs, strings.Contains(string(output), "needs Landlock, of Linux 5.19 or later; -unconfined"), "%s", output)
		_, err := os.Stat(filepath.Join(user, "new"))
		assert.Equal(t, runs, err == nil)
	}
}

func surroundings([]string) int {
	wd, _ := unix.Getwd()
	for _, dir := range []string{wd, os.Getenv("PWD"), os.Getenv("HOME"), os.TempDir(), os.Getenv("XDG_DATA_HOME"), os.Getenv("OLDPWD")} {
		_ = json.NewEncoder(os.Stderr).Encode(dir)
	}
	return 0
}

func TestVerifyGivesScratchDirectories(t *testing.T) {
	top := inScratch(t)
	for _, name := range []string{"HOME", "XDG_DATA_HOME", "OLDPWD"} {
		t.Setenv(name, top)
	}
	got := verify(t, "store", toy(t, "surroundings")...).err
	assert.Equal(t, 4, strings.Count(got, `stderr: "`+top+"/tmp/contain"), got)
	assert.Equal(t, 2, strings.Count(got, `stderr: ""`), got)
}

func TestVerifyStoreThatChecksAndThenUses(t *testing.T) {
	needTime(t)
	inScratch(t)
	assert.Equal(t, exitOK, verify(t, "store", toy(t, "serve", "racy")...).status)
	got := verify(t, "store -races", toy(t, "serve", "racy")...)
	assert.Equal(t, exitRefused, got.status, got.err)
	assert.Contains(t, got.out, "checks a name and then uses it")
}

func TestVerifyExtractorThatDies(t *testing.T) {
	inScratch(t)
	got := verify(t, "tar", toy(t, "die", "{archive}", "{dest}")...)
	assert.Equal(t, outcome{exitUsage, "", got.err}, got)
	assert.Contains(t, got.err, "the command died: signal: killed")
	assert.Contains(t, got.err, "  tar   ", "the archive is shown")
}

// spawn leaves a process in its own group and one in another, each of which holds the FIFO
// args[0] open. Then it becomes the toy that the other arguments name.
func spawn(args []string) int {
	fifo, err := os.OpenFile(args[0], os.O_WRONLY, 0)
	_, noOrphans := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid()))
	for _, leavesGroup := range []bool{false, noOrphans == nil} {
		cmd := exec.Command("/proc/self/exe", toyFlag, "hang")
		cmd.Stdout, cmd.SysProcAttr = fifo, &syscall.SysProcAttr{Setsid: leavesGroup}
		if err != nil || cmd.Start() != nil {
			return 1
		}
	}
	_, _ = fifo.WriteString("started\n")
	return runToy(args[1], args[2:])
}

func TestVerifyLeavesNoProcess(t *testing.T) {
	top := inScratch(t)
	for name, tc := range map[string]struct {
		mode   string
		toy    []string
		signal os.Signal
		status int
	}{
		"passed":      {"join", []string{"serve", "right"}, nil, exitOK},
		"refused":     {"tar", []string{"fail", "{archive}", "{dest}"}, nil, exitRefused},
		"interrupted": {"store", []string{"hang"}, os.Interrupt, exitUsage},
		"terminated":  {"zip", []string{"hang", "{archive}", "{dest}"}, unix.SIGTERM, exitUsage},
	} {
		path := filepath.Join(top, name)
		require.NoError(t, unix.Mkfifo(path, 0o600))
		fifo, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
		require.NoError(t, err)
		writer, err := os.OpenFile(path, os.O_WRONLY, 0)
		require.NoError(t, err)
		require.NoError(t, fifo.SetReadDeadline(time.Now().Add(20*time.Second)))

		command := toy(t, append([]string{"spawn", path}, tc.toy...)...)
		args := toy(t, append([]string{"contain", "verify", tc.mode, "-unconfined", "--"}, command...)...)
		cmd, stderr := exec.Command(args[0], args[1:]...), new(strings.Builder)
		cmd.Stderr = stderr
		require.NoError(t, cmd.Start())
		lines := bufio.NewScanner(fifo)
		assert.True(t, lines.Scan(), name)
		if tc.signal != nil {
			require.NoError(t, cmd.Process.Signal(tc.signal))
		}
		_ = cmd.Wait()
		assert.Equal(t, tc.status, cmd.ProcessState.ExitCode(), "%s: %s", name, stderr)
		assert.Equal(t, tc.signal != nil, strings.Contains(stderr.String(), "not judged: interrupted"), "%s: %s", name, stderr)

		// The FIFO ends once no process holds it open.
		require.NoError(t, writer.Close())
		require.NoError(t, fifo.SetReadDeadline(time.Now().Add(5*time.Second)))
		for lines.Scan() {
			assert.Equal(t, "started", lines.Text())
		}
		require.NoError(t, lines.Err(), name)
		require.NoError(t, fifo.Close())
	}
}

func TestVerifySparesOtherChildren(t *testing.T) {
	inScratch(t)
	args := toy(t, "hang")
	other := exec.Command(args[0], args[1:]...)
	require.NoError(t, other.Start())
	assert.Equal(t, exitUsage, verify(t, "guard", toy(t, "fail")...).status)
	require.NoError(t, other.Process.Signal(unix.SIGTERM))
	assert.EqualError(t, other.Wait(), "signal: terminated")
}
