package confine

import (
	"errors"
	"io/fs"
	"os"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/containment/containment/internal/sys"
)

const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

// openAt opens the entry name of dir, or dir itself for "", and follows no link.
func openAt(dir uintptr, name string, access, share, disposition uint32) (file windows.Handle, err error) {
	entry := windows.OBJECT_ATTRIBUTES{RootDirectory: windows.Handle(dir), Attributes: windows.OBJ_CASE_INSENSITIVE}
	entry.Length = uint32(unsafe.Sizeof(entry))
	if entry.ObjectName, err = windows.NewNTUnicodeString(name); err != nil {
		return 0, windows.ERROR_INVALID_NAME
	}
	const options = windows.FILE_OPEN_REPARSE_POINT | windows.FILE_OPEN_FOR_BACKUP_INTENT | windows.FILE_SYNCHRONOUS_IO_NONALERT
	err = windows.NtCreateFile(&file, windows.SYNCHRONIZE|access, &entry, new(windows.IO_STATUS_BLOCK), nil, 0, share, disposition, options, 0, 0)
	return file, errnoOf(err)
}

// errnoOf converts an NTSTATUS. Windows itself reports a file that is being deleted as
// one to which access is denied.
func errnoOf(err error) error {
	var status windows.NTStatus
	switch {
	case !errors.As(err, &status):
		return err
	case status == windows.STATUS_DELETE_PENDING:
		return sys.ErrBusy
	}
	return status.Errno()
}

// handle opens e with rights and a share mode that os.Root cannot ask for.
func (e Entry) handle(access, share, disposition uint32) (*os.File, error) {
	dir, err := e.dir.Open(".")
	if err != nil {
		return nil, e.result(err)
	}
	defer func() { _ = dir.Close() }()
	file, err := openAt(dir.Fd(), e.name, access, share, disposition)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(file), e.name), nil
}

// stdLstat also describes a file that is open exclusively. os.Root cannot, because it
// asks for the right to read the content.
func (e Entry) stdLstat() (fs.FileInfo, error) {
	if fi, err := e.dir.Lstat(e.name); !errors.Is(err, sys.ErrBusy) && !errors.Is(err, fs.ErrPermission) || e.name == "." {
		return fi, err
	}
	f, err := e.handle(windows.FILE_READ_ATTRIBUTES, shareAll, windows.FILE_OPEN)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return f.Stat()
}

// denies reports whether the caller lacks a right to e.
func (e Entry) denies(access uint32) bool {
	f, err := e.handle(access, shareAll, windows.FILE_OPEN)
	_ = f.Close() // Closing a nil file does nothing.
	return errors.Is(err, fs.ErrPermission)
}

// whenIdle repeats the rename of e to to while a file is open in one of them. Readers,
// virus scanners and indexers hold files for a moment. Windows then mostly answers that
// access is denied, so that counts as busy unless it has a lasting cause.
func (e Entry) whenIdle(to Entry, rename func() error) error {
	return WhileBusy(func() error {
		err := rename()
		if errors.Is(err, windows.ERROR_ACCESS_DENIED) && e.mayMove(to) {
			return sys.ErrBusy
		}
		return err
	})
}

// mayMove looks for a lasting reason why e cannot be renamed to to.
func (e Entry) mayMove(to Entry) bool {
	add := uint32(windows.FILE_WRITE_DATA) // On a directory, this is the right to add a file,
	if source, _ := e.Lstat(); source.Kind == sys.Directory {
		add = windows.FILE_APPEND_DATA // and this the right to add a directory.
	}
	old, err := to.Lstat()
	irreplaceable := err == nil && (old.Kind == sys.Directory || old.Perm&0o200 == 0)
	return !irreplaceable && !e.denies(windows.DELETE) && !to.denies(windows.DELETE) && !to.sibling("").denies(add)
}
