package testenv

import (
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// RefuseCall installs a seccomp filter that answers errno to one system call. It
// holds for every thread and child, and cannot be undone.
func RefuseCall(number uint32, errno syscall.Errno) error {
	_, err := installFilter([]uint32{number}, unix.SECCOMP_RET_ERRNO|uint32(errno), 0)
	return err
}

// installFilter returns the listener, if flags ask for one.
func installFilter(numbers []uint32, action uint32, flags uintptr) (uintptr, error) {
	runtime.LockOSThread() // The prctl is for one thread.
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, fmt.Errorf("no_new_privs: %w", err)
	}
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, number := range numbers {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	result, _, e := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	if e != 0 || result != 0 && flags == 0 {
		return 0, fmt.Errorf("seccomp: thread %d: %w", result, e)
	}
	return result, nil
}

// InterceptCall runs before on another thread whenever this process is about to make
// the system call, and gives it the first argument. Like RefuseCall, it cannot be undone.
func InterceptCall(number uint32, before func(argument uint64)) error {
	return InterceptCalls([]uint32{number}, before)
}

// InterceptCalls is InterceptCall for several calls. A process can have only one listener.
func InterceptCalls(numbers []uint32, before func(argument uint64)) error {
	listener, err := installFilter(numbers, unix.SECCOMP_RET_USER_NOTIF, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH)
	if err != nil {
		return err
	}
	go func() {
		for {
			var call [10]uint64 // struct seccomp_notif: an id first, and the arguments from the fifth word
			if _, _, e := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); e != 0 {
				continue
			}
			before(call[4])
			answer := struct {
				id, value    uint64
				errno, flags uint32
			}{id: call[0], flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
		}
	}()
	return nil
}
