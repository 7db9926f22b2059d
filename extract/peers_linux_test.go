package extract_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// program runs name in dir, and skips the test if that is not installed.
func program(t *testing.T, dir, name string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skip(err)
	}
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C.UTF-8", "TZ=UTC"}
	out, err := cmd.Output()
	require.NoError(t, err, "%s %q: %s", name, args, &stderr)
	return out
}

func needGNUTar(t *testing.T) {
	needModes(t)
	if !bytes.Contains(program(t, "/", "tar", "--version"), []byte("GNU tar")) {
		t.Skip("needs GNU tar")
	}
}

// describe adds link counts, and times unless they are those of the test itself,
// to a snapshot.
func describe(t *testing.T, top string, linkTimes bool) map[string]string {
	state := testenv.Snapshot(t, top)
	state["."] = ""
	for name, text := range state {
		fi, err := os.Lstat(filepath.Join(top, name))
		require.NoError(t, err)
		if len(text) > 1000 {
			text = fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
		}
		text = fmt.Sprint(fi.Mode(), " ", fi.Sys().(*syscall.Stat_t).Nlink, " ", text)
		if (linkTimes || fi.Mode().Type() != fs.ModeSymlink) && time.Since(fi.ModTime()) > time.Hour {
			text += " " + fi.ModTime().UTC().String()
		}
		state[name] = text
	}
	return state
}

// sameAs asserts that we make the tree that a peer makes of ../archive.
func sameAs(t *testing.T, f format, data []byte, strip int) *store {
	t.Helper()
	s := newStore(t)
	require.NoError(t, s.Mkdir("theirs", 0o777))
	require.NoError(t, s.WriteFile("archive", data, 0o644))
	theirs := filepath.Join(s.Name(), "theirs")
	if f.name == "tar" {
		program(t, theirs, "tar", "-xpf", "../archive", "--no-same-owner", "--delay-directory-restore", fmt.Sprint("--strip-components=", strip))
	} else {
		program(t, theirs, "unzip", "-qo", "../archive")
	}
	require.NoError(t, f.unpack(t.Context(), s.Root, "ours", data, &extract.Options{AllowLinks: true, ExactModes: true, StripComponents: strip}))
	linkTimes := f.name == "tar" && datesLinks(t) // unzip does not date links.
	assert.Equal(t, describe(t, theirs, linkTimes), describe(t, filepath.Join(s.Name(), "ours"), linkTimes))
	return s
}

func TestSameAsGNUTar(t *testing.T) {
	needGNUTar(t)
	for _, c := range accepted {
		if c.name == "file over link out" {
			continue // GNU tar 1.34 lets the link win if the file reuses its placeholder's inode.
		}
		if c.name == "hard link to link" {
			continue // GNU tar gives the two links one inode. TestHardLinkedCopy compares the rest.
		}
		t.Run(c.name, func(t *testing.T) { sameAs(t, asTar, tarOf(t, c.members...), c.strip) })
	}
}

// project makes a tree such as people pack.
func project(t *testing.T, more ...string) string {
	needModes(t)
	top := testenv.Tree(t, append(more, "a/f", "a/run", "b/s -> ../a/f", "dangles -> missing", "empty/", "ro/f", "é x", long[:90]+"/"+long[:90])...)
	require.NoError(t, os.Chmod(top+"/a/run", 0o755))
	testenv.Chmod(t, top+"/ro", 0o555)
	require.NoError(t, filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Type() == fs.ModeSymlink {
			return err
		}
		return os.Chtimes(path, stamp, stamp.Add(123456789))
	}))
	return top
}

func TestMadeByGNUTar(t *testing.T) {
	needGNUTar(t)
	top := project(t, "caf\xe9")
	require.NoError(t, os.Link(top+"/a/f", top+"/hard"))
	for _, flags := range (list{"--format=gnu", "--format=oldgnu -z", "--format=v7 --exclude=n*", "--format=pax", "--format=ustar", "--label=backup", "--incremental", "a/run"}) {
		t.Run(flags, func(t *testing.T) {
			sameAs(t, asTar, program(t, top, "tar", strings.Fields("-cf - "+flags+" .")...), 0)
		})
	}
}

func TestHardLinkedCopy(t *testing.T) {
	needGNUTar(t)
	top := testenv.Tree(t, "a/f", "a/l -> f")
	program(t, top, "cp", "-al", "a", "b")
	s := newStore(t)
	s.accepts(asTar, "out", program(t, top, "tar", "-cf", "-", "a", "b"), withLinks)
	assert.Equal(t, testenv.Snapshot(t, top), testenv.Snapshot(t, s.Name()+"/out"))
}

func TestMadeByOtherTars(t *testing.T) {
	needGNUTar(t)
	top := project(t)
	for name, command := range map[string]list{
		"bsdtar pads bzip2": {"bsdtar", "-cjf", "-", "."},
		"bsdtar pads gzip":  {"bsdtar", "-czf", "-", "."},
		"empty arcname":     {"python3", "-c", "import sys, tarfile; t = tarfile.open(mode='w|', fileobj=sys.stdout.buffer); t.add('a', arcname=''); t.close()"},
	} {
		t.Run(name, func(t *testing.T) { sameAs(t, asTar, program(t, top, command[0], command[1:]...), 0) })
	}
}

func TestSparse(t *testing.T) {
	needGNUTar(t)
	top := testenv.Dir(t)
	f, err := os.Create(top + "/holes")
	require.NoError(t, err)
	_, err = f.WriteAt([]byte("middle"), 1<<20+7)
	require.NoError(t, errors.Join(err, f.Truncate(4<<20), f.Close()))
	blocks := func(fi fs.FileInfo) int64 { return fi.Sys().(*syscall.Stat_t).Blocks }
	if fi, _ := os.Stat(f.Name()); blocks(fi) > 1024 {
		t.Skip("needs a file system with holes")
	}
	for _, flags := range (list{"-H gnu", "-H pax --sparse-version=0.0", "-H pax --sparse-version=0.1", "-H pax --sparse-version=1.0"}) {
		data := program(t, top, "tar", strings.Fields("-cSf - "+flags+" holes")...)
		require.Less(t, len(data), 1<<20)
		assert.Less(t, blocks(sameAs(t, asTar, data, 0).info("ours/holes")), int64(1024), flags)
		newStore(t).refuses(extract.ErrLimit, asTar, "out", data, &extract.Options{MaxBytes: 4<<20 - 1})
	}
}

func TestMadeByZip(t *testing.T) {
	top := project(t)
	for _, flags := range (list{"-6", "-0", "-D", "-fz"}) {
		t.Run(flags, func(t *testing.T) {
			path := testenv.Dir(t) + "/made.zip"
			program(t, top, "zip", "-qry", flags, path, ".")
			data, err := os.ReadFile(path)
			require.NoError(t, err)
			sameAs(t, asZip, data, 0)
		})
	}
	t.Run("streamed", func(t *testing.T) { sameAs(t, asZip, program(t, top, "zip", "-qr", "-", "a"), 0) })
	t.Run("bzip2", func(t *testing.T) {
		require.NoError(t, os.WriteFile(top+"/text", bytes.Repeat([]byte("text"), 1000), 0o644))
		require.NoError(t, os.Chtimes(top+"/text", stamp, stamp))
		data := program(t, top, "zip", "-q", "-Z", "bzip2", "-", "text")
		require.Contains(t, string(data), "BZh")
		sameAs(t, asZip, data, 0)
	})
	t.Run("from a pipe", func(t *testing.T) {
		sameAs(t, asZip, program(t, testenv.Dir(t), "sh", "-c", "echo text | zip -q a.zip - && cat a.zip"), 0).holds("ours", "- = text\n")
	})
	t.Run("encrypted", func(t *testing.T) {
		data := program(t, top, "zip", "-q", "-P", "password", "-", "a/f")
		assert.Contains(t, newStore(t).refuses(extract.ErrFormat, asZip, "out", data, nil), "encrypted")
	})
}

func TestSameAsUnzipForWindows(t *testing.T) {
	needModes(t)
	// unzip warns of backslashes by its exit status, so it gets their twin.
	theirs := sameAs(t, asZip, windowsZip(t, "a/", "a/b/f", "g"), 0)
	s := newStore(t)
	s.accepts(asZip, "ours", windowsZip(t, `a\`, `a\b\f`, "g"), nil)
	assert.Equal(t, describe(t, theirs.Name()+"/theirs", false), describe(t, s.Name()+"/ours", false))
}

// archive/zip writes a date of zero unless it is given a time.
func TestSameAsUnzipWithNoDate(t *testing.T) {
	needModes(t)
	defer func(old *time.Location) { time.Local = old }(time.Local)
	time.Local = time.UTC // As program sets it.
	sameAs(t, asZip, writeZip(t, func(w *zip.Writer) { addToZip(t, w, &zip.FileHeader{Name: "f"}, "x") }), 0)
}

// datesLinks is false where build tags select the code of another system.
func datesLinks(t *testing.T) bool {
	dir, err := os.Open(testenv.Tree(t, "f"))
	require.NoError(t, err)
	defer func() { _ = dir.Close() }()
	return extract.TrySetModTime(dir, "f", stamp)
}

func TestMadeByGit(t *testing.T) {
	needGNUTar(t)
	top := project(t)
	program(t, top, "git", "init", "-q")
	program(t, top, "git", "add", ".")
	program(t, top, "env", "GIT_COMMITTER_DATE="+stamp.Format(time.RFC3339),
		"git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "test")
	sameAs(t, asTar, program(t, top, "git", "archive", "HEAD"), 0)
	sameAs(t, asTar, program(t, top, "git", "archive", "--format=tar.gz", "--prefix=v1/", "HEAD"), 1)
	sameAs(t, asZip, program(t, top, "git", "archive", "--format=zip", "HEAD"), 0)
}

func TestOwnershipIsDropped(t *testing.T) {
	needModes(t)
	s := newStore(t)
	s.accepts(asTar, "out", writeTar(t, func(w *tar.Writer) {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: "f", Mode: 0o644, Uid: 4321, Gid: 4321}))
	}), nil)
	assert.EqualValues(t, os.Geteuid(), s.info("out/f").Sys().(*syscall.Stat_t).Uid)
}

func TestMergeLeavesFIFO(t *testing.T) {
	s := newStore(t, "out/")
	require.NoError(t, syscall.Mkfifo(s.Name()+"/out/f", 0o644))
	s.refuses(containment.ErrNotRegular, asTar, "out", tarOf(t, "f"), merging)
}
