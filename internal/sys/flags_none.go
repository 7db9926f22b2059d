//go:build windows || js

package sys

// ONoFollow is zero: these systems have no O_NOFOLLOW.
const ONoFollow = 0
