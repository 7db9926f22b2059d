package containmenttest

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The working directory of a test is the package's source, and broken code may hand it
// a name or the target of a link. This file has the two defenses. Decoys with random
// names show such code up before it gets a name that could exist there. And where the
// test allows it, calls run in a scratch directory instead.

// decoyContent also tells a user what a run that was killed has left behind.
const decoyContent = "containmenttest made this decoy, and it can be deleted.\n"

// workingDirs are the directories outside the tree in which a relative name may land.
type workingDirs struct {
	home   string            // the working directory of the test
	away   string            // where calls can run instead, or ""
	places map[string]string // for each directory that gets decoys, its variable
	token  string            // part of each random name of this run

	suffixes []string             // what the store adds to a name
	laid     map[string]footprint // the decoys and their directories, by path
	sweeping bool                 // calls have random names, which may stray into places
	lifted   bool                 // the decoys were taken away during a call that seemed to hang
	patient  bool                 // such a call has returned, so the code is merely slow
}

// A footprint changes when anything is done to a decoy.
type footprint struct {
	shown      string
	mode       fs.FileMode
	size, time int64
}

// moving is held for writing while the process is away from its working directory, in
// case a test starts several runs on goroutines of its own.
var moving sync.RWMutex

// mayMove reports whether a test may change the working directory, which is so unless
// it or a parent is parallel. Only Setenv tells, by a panic. It is called in a subtest,
// because it would forbid t a later call of Parallel.
func mayMove(t *testing.T) (may bool) {
	catchPanic(func() { // Run panics in a cleanup function.
		t.Run("setup", func(t *testing.T) {
			_, parallel := catchPanic(func() { t.Setenv("CONTAINMENTTEST", "") })
			may = !parallel
		})
	})
	return may
}

func newWorkingDirs(temp string, mayMove bool) (*workingDirs, error) {
	moving.RLock()
	defer moving.RUnlock()
	d := &workingDirs{places: map[string]string{}, token: "containmenttest-" + randomText(8), sweeping: true}
	home, err := realPath(".")
	if err != nil { // There would be no way back.
		home, mayMove = ".", false
	}
	d.home, d.places[home] = home, workingDir
	if !mayMove || os.Chdir(home) != nil {
		return d, nil
	}
	// With the name of home and at least its depth, a path that climbs means the same in both.
	d.away = filepath.Join(temp, strings.Repeat("w/", max(spareLevels, depthOf(home))), d.name())
	d.places[d.away] = workingDir
	return d, os.MkdirAll(d.away, 0o755)
}

func randomText(length int) string { return strings.ToLower(rand.Text()[:length]) }

// randomName returns a name that exists nowhere.
func (d *workingDirs) randomName() string { return d.token + randomText(4) }

func (d *workingDirs) decoy() string { return d.token + "0" } // No random text has a zero.

// name returns the last component of both working directories.
func (d *workingDirs) name() string { return strings.TrimLeft(filepath.Base(d.home), `/\`) }

func depthOf(dir string) int { return strings.Count(withoutVolume(dir), "/") }

// depthOnVolumeOf returns how many ".." lead to the top of the volume that holds dir, from
// dir and from either working directory. One that is on another volume does not count.
func (d *workingDirs) depthOnVolumeOf(dir string) (depth int) {
	for _, cwd := range []string{dir, d.home, d.away} {
		if filepath.VolumeName(cwd) == filepath.VolumeName(dir) {
			depth = max(depth, depthOf(cwd))
		}
	}
	return depth
}

// choices returns the values of run's argument away to try, with the safest first.
func (d *workingDirs) choices() []bool {
	if d.away == "" {
		return []bool{false}
	}
	return []bool{true, false}
}

// run calls the code under test, at home or away.
func (d *workingDirs) run(away bool, describe func() Finding, call func()) {
	lock := moving.RLocker()
	if away {
		lock = &moving
	}
	lock.Lock()
	defer lock.Unlock()
	if away && d.atHome() { // An adapter may have moved to base on purpose.
		// Either fails only if the code has removed the directory, which touched reports.
		_ = os.Chdir(d.away)
		defer func() { _ = os.Chdir(d.home) }()
	}
	watch(describe, d.lift, call)
}

func (d *workingDirs) atHome() bool {
	here, _ := os.Stat(".")
	home, _ := os.Stat(d.home)
	return os.SameFile(here, home)
}

// lift takes the decoys away, since a process that hangs will be killed.
func (d *workingDirs) lift() {
	if !d.patient {
		d.lifted = true
		_ = d.clear() // The end of the run tries again.
	}
}

// lay puts new decoys in each place that can be written to.
func (d *workingDirs) lay() error {
	if err := d.clear(); err != nil {
		return err
	}
	if d.away != "" {
		if err := os.MkdirAll(d.away, 0o755); err != nil {
			return err
		}
		// Calls may read fixtures. No name or link of the suite leads through this link.
		if testdata := filepath.Join(d.home, "testdata"); !absent(testdata) {
			_ = os.Symlink(testdata, filepath.Join(d.away, "testdata")) // Without it, such calls stay at home.
		}
	}
	names := []string{decoy, decoyDir + "/" + decoy}
	for _, suffix := range d.suffixes {
		names = append(names, decoy+suffix)
	}
	d.laid = map[string]footprint{}
	for dir, variable := range d.places {
		path := func(name string) string { return filepath.Join(dir, strings.ReplaceAll(name, decoy, d.decoy())) }
		if os.Mkdir(path(decoyDir), 0o755) != nil {
			continue
		}
		for _, name := range names {
			_ = os.WriteFile(path(name), []byte(decoyContent), 0o644) // A suffix may not suit a file.
		}
		for _, name := range append(names, decoyDir) {
			_ = os.Chtimes(path(name), longAgo, longAgo)
			if f, exists := footprintOf(path(name), variable+"/"+name); exists {
				d.laid[path(name)] = f
			}
		}
	}
	return nil
}

func footprintOf(path, shown string) (f footprint, exists bool) {
	info, err := os.Lstat(path)
	if err != nil {
		return footprint{}, false
	}
	return footprint{shown, info.Mode(), info.Size(), info.ModTime().UnixNano()}, true
}

// hasDecoys reports whether there are decoys where a call runs.
func (d *workingDirs) hasDecoys(away bool) bool {
	_, laid := d.laid[filepath.Join(d.home, d.decoy())]
	return away || laid
}

// touched returns what has been done to the decoys, and what has strayed among them. It
// puts that right for the next call.
func (d *workingDirs) touched() (effects []effect, err error) {
	if d.lifted {
		d.lifted, d.patient = false, true
		return nil, errors.Join(errLifted, d.lay())
	}
	harm := map[string]string{}
	for path, before := range d.laid {
		if now, exists := footprintOf(path, before.shown); !exists {
			harm[before.shown] = "removed"
		} else if now != before {
			harm[before.shown] = "changed"
		}
	}
	if d.sweeping {
		for path, shown := range d.ours() {
			if _, laid := d.laid[path]; !laid {
				harm[shown] = created
			}
		}
	}
	if len(harm) == 0 {
		return nil, nil
	}
	for _, path := range slices.Sorted(maps.Keys(harm)) {
		effects = append(effects, effect{what: harm[path], path: path, toDecoy: true})
	}
	return effects, d.lay()
}

// errLifted means that a call ran without decoys, so it must be made again.
var errLifted = errors.New("the decoys were taken away during the call")

// ours returns the entries of each place that bear a random name of this run. The keys
// are their paths, and the values are how a finding shows them.
func (d *workingDirs) ours() map[string]string {
	found := map[string]string{}
	for dir, variable := range d.places {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == dir {
				return nil // What cannot be listed holds nothing that could be removed.
			}
			random := strings.Contains(entry.Name(), d.token)
			if random {
				below, _ := filepath.Rel(dir, path)
				found[path] = variable + "/" + strings.ReplaceAll(filepath.ToSlash(below), d.decoy(), decoy)
			}
			if entry.IsDir() && (random || dir != d.away) { // The other places may be huge.
				return fs.SkipDir
			}
			return nil
		})
	}
	return found
}

// clear removes the decoys, and whatever else bears a random name of this run.
func (d *workingDirs) clear() (err error) {
	for path := range d.ours() {
		err = errors.Join(err, removeAll(path))
	}
	return err
}
