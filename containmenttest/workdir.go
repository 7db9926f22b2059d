package containmenttest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/containment/containment"
)

// The working directory of a test is the package's source, and broken code may remove it.
// So a run on a store or an extractor moves the process to a scratch directory.

// workingDirs are the caller's working directory, and the one that stands in for it.
type workingDirs struct {
	home     string      // that of the caller; "" if the code under test is a command
	homeInfo fs.FileInfo // of home
	away     string      // that of the code under test
	temp     string      // the run's temporary directory, which holds away
}

// moving is held while the process is away from its working directory.
var moving sync.Mutex

const whyNotParallel = "containmenttest: this test cannot be parallel, or have a parallel parent. " +
	"It changes the working directory of the process, so that broken code cannot delete your package. Remove the call of t.Parallel."

// refuseParallel ends a test that is parallel. Only Setenv and Chdir tell, by a panic.
func refuseParallel(t *testing.T) {
	t.Helper()
	if _, parallel := catchPanic(func() { t.Setenv("CONTAINMENTTEST", "") }); parallel {
		t.Fatal(whyNotParallel)
	}
}

// moveAway runs work in a new working directory below temp, and comes back however work ends.
func moveAway(temp string, work func(workingDirs) error) (err error) {
	moving.Lock()
	defer moving.Unlock()
	d := workingDirs{temp: temp}
	if d.home, err = realPath("."); err == nil {
		d.homeInfo, err = os.Stat(d.home)
	}
	if err != nil {
		return fmt.Errorf("finding the working directory: %w", err)
	}
	// With the name of home and at least its depth, a path that climbs means the same in both.
	d.away = filepath.Join(temp, strings.Repeat("w/", max(spareLevels, depthOf(d.home))), strings.TrimLeft(filepath.Base(d.home), `/\`))
	pwd, hadPWD := os.LookupEnv("PWD")
	defer func() {
		if err = errors.Join(err, os.Chdir(d.home), os.Unsetenv("PWD")); hadPWD {
			err = errors.Join(err, os.Setenv("PWD", pwd))
		}
	}()
	if err := d.restore(); err != nil {
		return err
	}
	return work(d)
}

// restore makes and enters the scratch working directory, if that does not exist.
func (d workingDirs) restore() error {
	if info, err := os.Lstat(d.away); err == nil && info.IsDir() {
		return nil
	}
	if err := errors.Join(removeAll(d.away), os.MkdirAll(d.away, 0o755)); err != nil || d.home == "" {
		return err
	}
	if err := copyTestdata(filepath.Join(d.home, testdata), filepath.Join(d.away, testdata), d.temp); err != nil {
		return fmt.Errorf("copying %s: %w", testdata, err)
	}
	return d.enter()
}

func (d workingDirs) enter() error { return errors.Join(os.Chdir(d.away), os.Setenv("PWD", d.away)) }

// stayAway leaves home again if the code under test has gone back there. It may go
// elsewhere, as an adapter does that moves to base.
func (d workingDirs) stayAway() error {
	if d.home == "" {
		return nil
	}
	if here, err := os.Stat("."); err == nil && !os.SameFile(here, d.homeInfo) {
		return nil
	}
	return d.enter()
}

// name returns the last component of both working directories.
func (d workingDirs) name() string { return filepath.Base(d.away) }

func depthOf(dir string) int { return strings.Count(withoutVolume(dir), "/") }

const testdata = "testdata"

// copyTestdata copies a directory, if it exists, so that nothing in the copy leads back to
// the caller's files. A link stays one only if it is relative and stays in the directory.
// Any other is copied as the file that it leads to, or left out. If TMPDIR is in testdata,
// the directory temp is left out too, since it holds the copy.
func copyTestdata(from, to, temp string) error {
	if absent(from) {
		return nil
	}
	from, err := realPath(from)
	if err != nil {
		return err
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		name := "." + strings.TrimPrefix(path, from)
		copied := filepath.Join(to, name)
		target, _ := os.Readlink(path)
		local := target != "" && !filepath.IsAbs(target) && filepath.IsLocal(filepath.Join(filepath.Dir(name), target))
		switch {
		case err != nil:
		case path == temp:
			return fs.SkipDir
		case entry.IsDir():
			err = os.Mkdir(copied, 0o755)
		case local && containment.Contained(from, path):
			err = os.Symlink(target, copied)
		default:
			err = copyRegular(path, copied)
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil // The code under test could not have read it either.
		}
		return err
	})
}

// copyRegular copies a regular file, and does nothing for anything else.
func copyRegular(from, to string) error {
	info, err := os.Stat(from)
	if err != nil || !info.Mode().IsRegular() {
		return nil // It may be a link that leads nowhere.
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}
