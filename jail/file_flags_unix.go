//go:build unix

package jail

import "syscall"

// harmlessFlags are the open flags of this system that cannot change a file.
const harmlessFlags = syscall.O_NONBLOCK | syscall.O_NOCTTY | syscall.O_CLOEXEC
