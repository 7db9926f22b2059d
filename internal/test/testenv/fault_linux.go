package testenv

import (
	"fmt"
	"maps"
	"runtime"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Fault is the failure of one system call. See [EachFault].
type Fault struct {
	Errno syscall.Errno
	Call  string // the name of the call that failed, once During has returned; empty if none did

	t     testing.TB
	calls map[uint32]string
	nth   int
}

func (f *Fault) String() string {
	return fmt.Sprintf("%s at call %d, %s", unix.ErrnoName(f.Errno), f.nth, f.Call)
}

// EachFault runs try once for each system call on files that the function given to
// [Fault.During] makes, and that call fails: first each open with EMFILE, and then each
// call with EIO. Each of the two series ends with a run in which nothing fails, which is
// the control. try should build its tree anew. The test is skipped where seccomp cannot do this.
func EachFault(t testing.TB, try func(f *Fault)) {
	t.Helper()
	opens := map[uint32]string{unix.SYS_OPENAT: "openat", unix.SYS_OPENAT2: "openat2"}
	all := map[uint32]string{
		unix.SYS_READ: "read", unix.SYS_WRITE: "write", unix.SYS_PWRITE64: "pwrite", unix.SYS_FSYNC: "fsync", unix.SYS_SYNCFS: "syncfs",
		unix.SYS_GETDENTS64: "getdents", unix.SYS_READLINKAT: "readlinkat", unix.SYS_STATX: "statx", unix.SYS_FSTATFS: "fstatfs",
		unix.SYS_MKDIRAT: "mkdirat", unix.SYS_UNLINKAT: "unlinkat", unix.SYS_LINKAT: "linkat", unix.SYS_SYMLINKAT: "symlinkat",
		unix.SYS_RENAMEAT2: "renameat2", unix.SYS_FCHMOD: "fchmod", unix.SYS_FCHMODAT: "fchmodat", unix.SYS_FCHMODAT2: "fchmodat2",
		unix.SYS_FCHOWN: "fchown", unix.SYS_FCHOWNAT: "fchownat", unix.SYS_UTIMENSAT: "utimensat", unix.SYS_NAME_TO_HANDLE_AT: "name_to_handle_at",
		unix.SYS_GETXATTR: "getxattr", unix.SYS_LGETXATTR: "lgetxattr", unix.SYS_FGETXATTR: "fgetxattr",
		unix.SYS_FSETXATTR: "fsetxattr", unix.SYS_FREMOVEXATTR: "fremovexattr",
	}
	maps.Copy(all, opens)
	maps.Copy(all, map[string]map[uint32]string{ // x/sys has no one name for these.
		"amd64": {5: "fstat", 262: "fstatat", 264: "renameat"},
		"arm64": {80: "fstat", 79: "fstatat", 38: "renameat"},
		"386":   {197: "fstat", 300: "fstatat", 302: "renameat"},
	}[runtime.GOARCH])

	for _, series := range []Fault{{Errno: unix.EMFILE, calls: opens}, {Errno: unix.EIO, calls: all}} {
		for nth := 1; ; nth++ {
			f := &Fault{Errno: series.Errno, t: t, calls: series.calls, nth: nth}
			if try(f); f.Call == "" && nth == 1 && f.Errno == unix.EIO {
				t.Fatal("no system call was made")
			} else if f.Call == "" {
				break
			}
		}
	}
}

// During runs call on a thread of its own, on which the fault strikes. Other goroutines
// are not affected. call must not end the test, so assert afterward.
func (f *Fault) During(call func()) {
	f.t.Helper()
	var listener int
	installed, done := make(chan error), make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // The thread ends with the goroutine, and its filter with it.
		var err error
		listener, err = listenOnThread(f.calls)
		if installed <- err; err == nil {
			call()
			_, _, _ = unix.Syscall(unix.SYS_GETPGID, 0, 0, 0) // unix.Getpgid would keep the collector waiting.
		}
	}()
	if err := <-installed; err != nil {
		f.t.Skip("needs seccomp's notifications:", err)
	}
	for seen, number := 0, uint32(0); number != unix.SYS_GETPGID; {
		var request [10]uint64 // struct seccomp_notif: an id first, and the call's number at byte 16
		if _, _, e := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&request))); e != 0 {
			continue
		}
		asked := *(*uint32)(unsafe.Pointer(&request[2]))
		answer := struct {
			id, value uint64
			errno     int32
			flags     uint32
		}{id: request[0], flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		strikes := seen+1 == f.nth && asked != unix.SYS_GETPGID
		if strikes {
			answer.errno, answer.flags = -int32(f.Errno), 0
		}
		if _, _, e := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer))); e != 0 {
			continue // A signal has interrupted the call, and it comes again.
		}
		if seen, number = seen+1, asked; strikes {
			f.Call = f.calls[number]
		}
	}
	<-done
	Must(f.t, unix.Close(listener))
}

// listenOnThread makes this thread wait for a listener before each of the calls, and
// before getpgid, which marks the end.
func listenOnThread(calls map[uint32]string) (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	const load, ifEqual, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	allow, notify := unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW}, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_USER_NOTIF}
	filter := []unix.SockFilter{
		// Two sizes of write are let through. The runtime wakes its poller with 8 bytes, and
		// package testing logs the files that were opened 4,096 bytes at a time.
		{Code: load}, {Code: ifEqual, K: unix.SYS_WRITE, Jf: 4}, {Code: load, K: 32}, {Code: ifEqual, K: 8, Jt: 1}, {Code: ifEqual, K: 4096, Jf: 1}, allow,
		{Code: load}, {Code: ifEqual, K: unix.SYS_GETPGID, Jf: 1}, notify,
	}
	for number := range calls {
		filter = append(filter, unix.SockFilter{Code: ifEqual, K: number, Jf: 1}, notify)
	}
	filter = append(filter, allow)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// With the second flag, from Linux 5.19, a signal cannot make a call miss the answer that it was given.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, e := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if e != 0 {
		return 0, e
	}
	return int(listener), nil
}
