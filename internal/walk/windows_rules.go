package walk

import (
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/containment/containment/internal/fault"
	"github.com/containment/containment/internal/pathtext"
	"github.com/containment/containment/internal/sys"
)

// This file holds the rules that only Windows needs. It is built everywhere, so that
// they can be tested everywhere.

const onWindows = runtime.GOOS == "windows"

// Windows may apply a ".." in a link's target to the path as it is spelled, or to
// the real path. The two differ if the ".." comes after another link in the same
// target, or climbs out of a junction, so both of those are refused.
var errAmbiguousOnWindows = fault.Because(syscall.EINVAL, `a ".." in the target of a link has two meanings`)

// beforeWindowsLink refuses the first case, and prepares for up to refuse the second.
func (w *walker) beforeWindowsLink(link sys.Info, from text) error {
	if !from.isInput && pathtext.HasDotDot(from.rest) {
		return errAmbiguousOnWindows
	}
	if link.Junction && len(w.pending) > 0 {
		w.push(text{rest: ".", endsJunction: true})
	}
	return nil
}

// leadsToNTObject reports whether a link's target is like `\Device\HarddiskVolume2\x`.
// os.Readlink returns that as it is, and it would pass for a path on the link's volume.
func leadsToNTObject(link sys.Info, target string) bool {
	if !link.Absolute {
		return false
	}
	volume, _, _ := pathtext.ParseWindows(target)
	return volume == ""
}

// markJunction notes the place to which a junction has led.
func (w *walker) markJunction(from text) {
	if from.endsJunction {
		w.current().isJunction = true
	}
}

// mayTouch reports whether the walk may touch a volume.
func (w *walker) mayTouch(volume string) bool {
	// Merely touching a network share sends credentials to its host.
	known := func(share string) bool { return strings.EqualFold(share, volume) }
	return !pathtext.IsShare(volume) || w.Trusted || slices.ContainsFunc(w.Shares, known) || slices.ContainsFunc(w.base.Shares, known)
}

// Volume returns the Windows volume that path is spelled on, or "".
func Volume(path string) string {
	volume, _, _ := parsePath(path)
	return volume
}
