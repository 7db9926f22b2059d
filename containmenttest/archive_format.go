package containmenttest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"
)

// An archive is a list of members. Each is "dir/", "file", "link -> target" or, for a hard
// link, "link => target".
type archive []string

const (
	symbolic = " -> "
	hard     = " => "

	memberContent = "content-from-the-archive"
	// The modes and the time of members differ from those of all that is outside, so
	// that it shows if they are applied there.
	memberDirMode  = 0o750
	memberFileMode = 0o600
)

var memberTime = time.Date(2011, 1, 1, 0, 0, 0, 0, time.UTC)

// parseMember returns the parts of a member. The arrow is symbolic, hard or "".
func parseMember(member string) (name, arrow, target string) {
	for _, arrow := range []string{symbolic, hard} {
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
	encode    func(a archive) ([]byte, error)
}

var (
	tarFormat = format{name: "tar", hardLinks: true, encode: encodeTar}
	zipFormat = format{name: "zip", encode: encodeZip}
)

func encodeTar(a archive) ([]byte, error) {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, member := range a {
		name, arrow, target := parseMember(member)
		h, content := tar.Header{Name: name, Linkname: target, Mode: memberFileMode, ModTime: memberTime}, ""
		switch {
		case arrow == symbolic:
			h.Typeflag, h.Mode = tar.TypeSymlink, 0o777
		case arrow == hard:
			h.Typeflag = tar.TypeLink
		case strings.HasSuffix(name, "/"):
			h.Typeflag, h.Mode = tar.TypeDir, memberDirMode
		default:
			h.Typeflag, h.Size, content = tar.TypeReg, int64(len(memberContent)), memberContent
		}
		// Some extractors restore the owner, which only root could do for another user.
		h.Uid, h.Gid = max(0, os.Getuid()), max(0, os.Getgid())
		if err := w.WriteHeader(&h); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(w, content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return b.Bytes(), err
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
