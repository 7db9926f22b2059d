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
	fromName, errFrom := windows.NewNTUnicodeString(from)
	toName, errTo := windows.UTF16FromString(to)
	info := renameInformation{directory: windows.Handle(toDir), nameBytes: uint32(2 * (len(toName) - 1))}
	if errFrom != nil || errTo != nil || copy(info.name[:], toName) < len(toName) {
		return windows.ERROR_INVALID_NAME
	}
	entry := windows.OBJECT_ATTRIBUTES{RootDirectory: windows.Handle(fromDir), ObjectName: fromName, Attributes: windows.OBJ_CASE_INSENSITIVE}
	entry.Length = uint32(unsafe.Sizeof(entry))

	var file windows.Handle
	var status windows.IO_STATUS_BLOCK
	err := windows.NtCreateFile(&file, windows.SYNCHRONIZE|windows.DELETE, &entry, &status, nil, 0,
		windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE, windows.FILE_OPEN,
		windows.FILE_OPEN_REPARSE_POINT|windows.FILE_OPEN_FOR_BACKUP_INTENT|windows.FILE_SYNCHRONOUS_IO_NONALERT, 0, 0)
	if err == nil {
		defer func() { _ = windows.CloseHandle(file) }()
		err = windows.NtSetInformationFile(file, &status, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)), windows.FileRenameInformation)
	}
	var code windows.NTStatus
	if errors.As(err, &code) {
		err = code.Errno()
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return how.missing()
	}
	return err
}
