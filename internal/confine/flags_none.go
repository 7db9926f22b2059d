//go:build windows || js

package confine

const (
	// ONoFollow is zero, since these systems have no O_NOFOLLOW.
	ONoFollow = 0

	neverBlock = 0
)
