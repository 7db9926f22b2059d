//go:build linux && !containment_portable && !containment_bsd

package confine

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/containment/containment/internal/fault"
)

const seLinuxLabel = "security.selinux"

// labelAttributes holds the name of each of a file's labels.
var labelAttributes = labels{seLinuxLabel, "security.SMACK64"}

// readLabels reads a file's labels, as readAttribute reads one.
func readLabels(fd int, path string) (found labels, err error) {
	for i := 0; i < len(found) && err == nil; i++ {
		found[i], err = readAttribute(fd, path, labelAttributes[i])
	}
	return found, err
}

// setLabels gives f the labels, or fails: no mode makes up for a label that is lost.
func setLabels(f *os.File, want labels) error {
	for i, attribute := range labelAttributes {
		if want[i] == "" {
			continue
		}
		has, err := readAttribute(int(f.Fd()), "", attribute)
		if err == nil && has != want[i] {
			err = unix.Fsetxattr(int(f.Fd()), attribute, []byte(want[i]), 0)
		}
		// A confined service may not relabel, and its own files differ from an administrator's
		// in the SELinux user. That records who made a file; the type and level guard it.
		if err != nil && (!refused(err) || attribute != seLinuxLabel || withoutUser(has) != withoutUser(want[i])) {
			return fault.Wrap(errCannotKeep, err)
		}
	}
	return nil
}

// withoutUser cuts the first field off an SELinux label, "user:role:type:level".
func withoutUser(label string) string { return label[strings.IndexByte(label, ':')+1:] }
