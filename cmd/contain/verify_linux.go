package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// oldestLandlock is that of Linux 5.19. The one before refuses every rename and hard
	// link across directories, so a program's mistakes with those would not show.
	oldestLandlock = 2
	// truncationLandlock is that of Linux 6.2, the first that can stop truncation.
	truncationLandlock = 3

	writeEntries = unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK |
		unix.LANDLOCK_ACCESS_FS_REMOVE_FILE | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REFER
	// makeDevices is allowed nowhere, since a device in the scratch tree could be a disk.
	makeDevices = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// landlockVersion returns the kernel's version of Landlock, or 0 if it has none.
func landlockVersion() uintptr {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return version
}

// confineThread lets the calling thread, and each process that it starts, write only
// below dir and to /dev/null. That cannot be undone.
func confineThread(dir string) error { return confineThreadWith(landlockVersion(), dir) }

// confineThreadWith uses only what the given version of Landlock has.
func confineThreadWith(version uintptr, dir string) error {
	if version < oldestLandlock {
		return errNoLandlock
	}
	writeContent := uint64(unix.LANDLOCK_ACCESS_FS_WRITE_FILE)
	if version >= truncationLandlock {
		writeContent |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	handled := unix.LandlockRulesetAttr{Access_fs: writeContent | writeEntries | makeDevices}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&handled)), unsafe.Sizeof(handled), 0)
	if errno != 0 {
		return errno
	}
	defer func() { _ = unix.Close(int(ruleset)) }()
	err := errors.Join(
		allow(ruleset, dir, writeContent|writeEntries),
		allow(ruleset, os.DevNull, writeContent),
		unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0),
	)
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// allow adds a rule for path and all that is below it.
func allow(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer func() { _ = unix.Close(fd) }()
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("%s: %w", path, errno)
	}
	return nil
}

// adoptOrphans makes this process the parent of whatever cmd leaves running, such as a
// daemon that has left its process group. Call it before cmd starts, and kill after it ends.
func adoptOrphans(cmd *exec.Cmd) (kill func()) {
	cmd.SysProcAttr.Pdeathsig = unix.SIGKILL
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // Without it, the group is still killed.
	spared := children()                                    // A shell may have left its own, as for "> >(tee log)".
	return func() {
		// The children of each process that is killed are adopted in turn.
		for again := true; again; {
			again = false
			for _, pid := range children() {
				if !slices.Contains(spared, pid) && unix.Kill(pid, unix.SIGKILL) == nil {
					_, _ = unix.Wait4(pid, nil, 0, nil)
					again = true
				}
			}
		}
	}
}

// children returns the ids of this process's children, as far as /proc shows them.
func children() (pids []int) {
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		text, _ := os.ReadFile(list) // The children of a thread that has ended go to another.
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
