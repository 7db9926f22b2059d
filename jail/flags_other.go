//go:build !unix

package jail

import "os"

// These systems have no flag that keeps an open from blocking.
const neverBlock, harmlessFlags = 0, 0

func restoreBlocking(*os.File, int) error { return nil }
