//go:build wine

package testenv

import _ "unsafe" // for go:linkname

// Wine lacks the way of deleting that os.Root and os.RemoveAll try first, and
// does not say so with the error that makes them fall back.
//
//go:linkname deleteatFallback internal/syscall/windows.TestDeleteatFallback
var deleteatFallback bool

func init() { Wine, deleteatFallback = true, true }
