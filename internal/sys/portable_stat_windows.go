package sys

import (
	"encoding/binary"
	"math"
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/containment/containment/internal/pathtext"
)

// nameSurrogate is the bit of a reparse tag that links and junctions have, and
// that cloud placeholders and deduplicated files lack.
const nameSurrogate = 0x20000000

// StatDir follows path as the OS does, and fails unless it is a directory.
func StatDir(path string) (Info, error) {
	info, err := statPath(path, 0)
	if err == nil && info.Kind != Directory {
		return Info{}, windows.ERROR_DIRECTORY // syscall.ENOTDIR would match fs.ErrNotExist here.
	}
	return info, err
}

func lstatPath(path string) (Info, error) {
	return statPath(path, windows.FILE_FLAG_OPEN_REPARSE_POINT)
}

func statPath(path string, flags uint32) (Info, error) {
	name, err := extended(path)
	if err != nil {
		return Info{}, err
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	h, err := windows.CreateFile(name, windows.FILE_READ_ATTRIBUTES, share, nil,
		windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|flags, 0)
	if err != nil {
		return Info{}, err
	}
	defer func() { _ = windows.CloseHandle(h) }()

	var d windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(h, &d); err != nil {
		return Info{}, err
	}
	info := Info{
		ID:      fileID(uint64(d.VolumeSerialNumber), uint64(d.FileIndexHigh)<<32|uint64(d.FileIndexLow), 0),
		Kind:    Regular,
		changed: d.CreationTime.Nanoseconds(),
	}
	// On ReFS only the 128-bit number is unique. FAT has none.
	var buf [24]byte
	le := binary.LittleEndian
	if windows.GetFileInformationByHandleEx(h, windows.FileIdInfo, &buf[0], 24) == nil {
		if id := fileID(le.Uint64(buf[:]), le.Uint64(buf[8:]), le.Uint64(buf[16:])); id.Known() {
			info.ID = id
		}
	}
	if d.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0 {
		info.Kind = Directory
	}
	if d.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 {
		if err := windows.GetFileInformationByHandleEx(h, windows.FileAttributeTagInfo, &buf[0], 8); err != nil {
			return Info{}, err
		}
		if tag := le.Uint32(buf[4:]); tag&nameSurrogate != 0 {
			info.Kind, info.Junction = Symlink, tag != windows.IO_REPARSE_TAG_SYMLINK
			info.Absolute = info.Junction || !isRelative(h)
		}
	}
	return info, nil
}

// isRelative reports whether the symbolic link h has SYMLINK_FLAG_RELATIVE, which
// os.Readlink does not show. The flags come after 16 bytes of the reparse data.
func isRelative(h windows.Handle) bool {
	data := make([]byte, windows.MAXIMUM_REPARSE_DATA_BUFFER_SIZE)
	var size uint32
	err := windows.DeviceIoControl(h, windows.FSCTL_GET_REPARSE_POINT, nil, 0, &data[0], uint32(len(data)), &size, nil)
	return err == nil && data[16]&1 != 0
}

// fileID returns the unknown ID for a number of all ones, in 64 or 128 bits, which
// is how a file system says that it has none.
func fileID(volume, low, high uint64) ID {
	if low == math.MaxUint64 && (high == 0 || high == math.MaxUint64) {
		return ID{}
	}
	return ID{volume, low, high}
}

// extended spells path so that it may be longer than MAX_PATH.
func extended(path string) (*uint16, error) {
	if !pathtext.IsVerbatim(path) {
		abs, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		switch path = abs; {
		case pathtext.IsVerbatim(abs), len(abs) > 2 && abs[:3] == `\\.`:
		case pathtext.IsShare(abs):
			path = `\\?\UNC` + abs[1:]
		default:
			path = `\\?\` + abs
		}
	}
	return windows.UTF16PtrFromString(path)
}
