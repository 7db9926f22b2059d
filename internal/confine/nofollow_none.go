//go:build windows || js

package confine

// ONoFollow is zero, since these systems have no O_NOFOLLOW.
const ONoFollow = 0
