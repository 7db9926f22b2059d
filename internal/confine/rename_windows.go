package confine

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
)

// renameInformation is FILE_RENAME_INFORMATION, with room for the longest name.
type renameInformation struct {
	replaceIfExists uint32
	directory       windows.Handle
	nameBytes       uint32
	name            [windows.MAX_PATH]uint16
}

// renameAt renames an entry of one open directory to an entry of another.
func renameAt(fromDir uintptr, from string, toDir uintptr, to string, how atomicRename) error {
	if how != noReplace {
		return how.missing()
	}
	toName, err := windows.UTF16FromString(to)
	info := renameInformation{directory: windows.Handle(toDir), nameBytes: uint32(2 * (len(toName) - 1))}
	if err != nil || copy(info.name[:], toName) < len(toName) {
		return windows.ERROR_INVALID_NAME
	}
	file, err := openAt(fromDir, from, windows.DELETE, shareAll, windows.FILE_OPEN)
	if err == nil {
		defer func() { _ = windows.CloseHandle(file) }()
		var status windows.IO_STATUS_BLOCK
		err = errnoOf(windows.NtSetInformationFile(file, &status, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), windows.FileRenameInformation))
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return how.missing()
	}
	return err
}
