package containmenttest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"
)

// An archive is a list of members. Each is "dir/", "file", "link -> target", for a hard
// link "link => target", or "name as type" with a key of tarTypes.
type archive []string

const (
	symbolic = " -> "
	hard     = " => "
	typed    = " as "

	memberContent = "content-from-the-archive"
	// The modes and the time of members differ from those of all that is outside, so
	// that it shows if they are applied there.
	memberDirMode  = 0o750
	memberFileMode = 0o600
)

var memberTime = time.Date(2011, 1, 1, 0, 0, 0, 0, time.UTC)

// parseMember returns the parts of a member. The arrow is symbolic, hard, typed or "".
func parseMember(member string) (name, arrow, target string) {
	for _, arrow := range []string{symbolic, hard, typed} {
		if name, target, found := strings.Cut(member, arrow); found {
			return name, arrow, target
		}
	}
	return member, "", ""
}

func (a archive) has(text string) bool { return strings.Contains(strings.Join(a, "\n"), text) }

// rewritten returns a with each member passed through rewrite.
func (a archive) rewritten(rewrite func(member string) string) (b archive) {
	for _, member := range a {
		b = append(b, rewrite(member))
	}
	return b
}

// A format is a kind of archive.
type format struct {
	name      string
	hardLinks bool
	types     bool // it has tarTypes
	encode    func(a archive) ([]byte, error)
}

var (
	tarFormat = format{name: "tar", hardLinks: true, types: true, encode: encodeTar}
	zipFormat = format{name: "zip", encode: encodeZip}
)

// tarTypes are the members that only tar has, apart from hard links. Linux keeps the major
// number 60 for experiments, so a node that an extractor makes opens no real device.
var tarTypes = map[string]tar.Header{
	"FIFO":             {Typeflag: tar.TypeFifo},
	"character device": {Typeflag: tar.TypeChar, Devmajor: 60},
	"block device":     {Typeflag: tar.TypeBlock, Devmajor: 60},
	"contiguous file":  {Typeflag: tar.TypeCont},
	"V7 file":          {Typeflag: 0},
	"GNU sparse file":  {Typeflag: tar.TypeGNUSparse, Format: tar.FormatGNU},
	"GNU dumpdir":      {Typeflag: 'D', Format: tar.FormatGNU},
	"unknown type":     {Typeflag: 'Z'},
	"global header":    {Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "none"}},
	// The name goes into a member of its own, and the part that fits the header is harmless.
	"GNU long name": {Typeflag: tar.TypeReg, Format: tar.FormatGNU, Name: strings.Repeat("./", 128)},
	"PAX long name": {Typeflag: tar.TypeReg, Format: tar.FormatPAX, Name: strings.Repeat("./", 128)},
}

// tarHeader returns the header of a member. Its size is that of memberContent, or zero.
func tarHeader(member string) *tar.Header {
	name, arrow, target := parseMember(member)
	h := tar.Header{Mode: memberFileMode}
	switch {
	case arrow == typed:
		h = tarTypes[target]
		if h.Typeflag == tar.TypeXGlobalHeader { // It can have no other field.
			h.Name = name
			return &h
		}
		h.Mode = memberFileMode
	case arrow == symbolic:
		h.Typeflag, h.Linkname, h.Mode = tar.TypeSymlink, target, 0o777
	case arrow == hard:
		h.Typeflag, h.Linkname = tar.TypeLink, target
	case strings.HasSuffix(name, "/"):
		h.Typeflag, h.Mode = tar.TypeDir, memberDirMode
	default:
		h.Typeflag, h.Size = tar.TypeReg, int64(len(memberContent))
	}
	// Some extractors restore the owner, which only root could do for another user.
	h.Name, h.ModTime, h.Uid, h.Gid = h.Name+name, memberTime, max(0, os.Getuid()), max(0, os.Getgid())
	return &h
}

func encodeTar(a archive) ([]byte, error) {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, member := range a {
		h := tarHeader(member)
		if err := w.WriteHeader(h); err != nil {
			return nil, err
		}
		if h.Typeflag == 0 {
			clearTypeflag(b.Bytes()[b.Len()-512:])
		}
		if _, err := io.WriteString(w, memberContent[:h.Size]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return b.Bytes(), err
}

// clearTypeflag undoes the work of package tar, which writes "0" for the type NUL.
func clearTypeflag(header []byte) {
	checksum := header[148:154]
	sum, _ := strconv.ParseInt(string(checksum), 8, 0) // Package tar has just written it.
	copy(checksum, fmt.Sprintf("%06o", sum-tar.TypeReg))
	header[156] = 0
}

func encodeZip(a archive) ([]byte, error) {
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, member := range a {
		name, arrow, target := parseMember(member)
		mode, content := fs.FileMode(memberFileMode), memberContent
		switch {
		case arrow == symbolic:
			mode, content = fs.ModeSymlink|0o777, target
		case strings.HasSuffix(name, "/"):
			mode, content = fs.ModeDir|memberDirMode, ""
		}
		h := zip.FileHeader{Name: name, Method: zip.Deflate, Modified: memberTime}
		h.SetMode(mode)
		f, err := w.CreateHeader(&h)
		if err == nil {
			_, err = io.WriteString(f, content)
		}
		if err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return b.Bytes(), err
}
