//go:build !darwin

package roottest

import "os"

var hardLink = os.Link
