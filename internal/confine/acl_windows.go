package confine

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// windowsACL stands for the DACL of Windows, whose value is in the text form SDDL.
const windowsACL = "DACL"

// createToReplace makes the temporary file of a Put over the file old. It inherits its
// directory's DACL, so it is shared with nobody: a handle that was opened before the file
// got old's DACL would go on working afterwards.
func (e Entry) createToReplace(old Entry, _ string, _ fs.FileMode) (*os.File, error) {
	if old.denies(windows.DELETE) { // With old's DACL, the file could be neither renamed nor removed.
		return nil, windows.ERROR_ACCESS_DENIED
	}
	return e.handle(windows.FILE_GENERIC_READ|windows.FILE_GENERIC_WRITE, 0, windows.FILE_CREATE)
}

// acl returns the file's DACL. The attribute is set even if that cannot be read.
func (e Entry) acl() (acl, labels, error) {
	f, err := e.handle(windows.READ_CONTROL, shareAll, windows.FILE_OPEN)
	if err != nil {
		return acl{attribute: windowsACL}, labels{}, err
	}
	defer func() { _ = f.Close() }()
	found, err := readDACL(f)
	return found, labels{}, err
}

// readDACL returns no ACL at all on a file system that has none.
func readDACL(f *os.File) (acl, error) {
	descriptor, err := windows.GetSecurityInfo(windows.Handle(f.Fd()), windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION)
	switch {
	case errors.Is(err, errors.ErrUnsupported), errors.Is(err, windows.ERROR_INVALID_FUNCTION):
		return acl{}, nil
	case err != nil || descriptor.String() == "":
		return acl{attribute: windowsACL}, cmp.Or[error](err, windows.ERROR_INVALID_SECURITY_DESCR)
	}
	return acl{windowsACL, descriptor.String()}, nil
}

// setACL gives f exactly the DACL want. SetSecurityInfo would add what the directory passes
// on, which a file that was moved there does not have.
func setACL(f *os.File, want acl) error {
	// A server may refuse every change, which does no harm if none is needed.
	if has, err := readDACL(f); err != nil || has == want {
		return err
	}
	descriptor, err := windows.SecurityDescriptorFromString(want.value)
	if err != nil {
		return err
	}
	// Without this request, Windows would drop the mark that the DACL takes part in inheritance.
	if control, _, _ := descriptor.Control(); control&windows.SE_DACL_AUTO_INHERITED != 0 {
		if err := descriptor.SetControl(windows.SE_DACL_AUTO_INHERIT_REQ, windows.SE_DACL_AUTO_INHERIT_REQ); err != nil {
			return err
		}
	}
	file, err := openAt(f.Fd(), "", windows.WRITE_DAC, shareAll, windows.FILE_OPEN)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(file) }()
	return windows.SetKernelObjectSecurity(file, windows.DACL_SECURITY_INFORMATION, descriptor)
}
