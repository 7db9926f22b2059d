package containmenttest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/containment/containment/internal/fixture"
)

// Broken code may hand a name or the target of a link to the system as it is, or join it to
// a directory that it noted before the run moved away. Decoys with random names show such
// code up before it gets a name that could exist there.

// decoyContent also tells a user what a run that was killed has left behind.
const decoyContent = "containmenttest made this decoy, and it can be deleted.\n"

// decoys guard the directories outside the tree in which a name may land.
type decoys struct {
	workingDirs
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

func newDecoys(dirs workingDirs) *decoys {
	d := &decoys{workingDirs: dirs, places: map[string]string{dirs.away: workingDir}, token: "containmenttest-" + randomText(8), sweeping: true}
	if dirs.home != "" {
		d.places[dirs.home] = workingDir
	}
	return d
}

func randomText(length int) string { return strings.ToLower(rand.Text()[:length]) }

// randomName returns a name that exists nowhere.
func (d *decoys) randomName() string { return d.token + randomText(4) }

func (d *decoys) decoy() string { return d.token + "0" } // No random text has a zero.

// lift takes the decoys away, since a process that hangs will be killed.
func (d *decoys) lift() {
	if !d.patient {
		d.lifted = true
		_ = d.clear() // The end of the run tries again.
	}
}

// lay puts new decoys in each place that can be written to.
func (d *decoys) lay() error {
	if err := errors.Join(d.clear(), d.restore()); err != nil {
		return err
	}
	names := []string{decoy, decoyDir + "/" + decoy}
	for _, suffix := range d.suffixes {
		if suffix != "" && !strings.Contains(suffix, "/") { // The decoy is a file, so nothing lies below it.
			names = append(names, decoy+suffix)
		}
	}
	d.laid = map[string]footprint{}
	for dir, variable := range d.places {
		path := func(name string) string { return filepath.Join(dir, strings.ReplaceAll(name, decoy, d.decoy())) }
		err := os.Mkdir(path(decoyDir), outsideDirMode)
		if err != nil && dir != d.away && !fixture.IsFault(err) {
			continue // The code under test cannot write there either.
		}
		for _, name := range names {
			err = errors.Join(err, os.WriteFile(path(name), []byte(decoyContent), outsideFileMode))
		}
		if err != nil {
			return fmt.Errorf("laying decoys: %w", err)
		}
		for _, name := range append(names, decoyDir) {
			_ = os.Chtimes(path(name), longAgo, longAgo)
			if d.laid[path(name)], err = footprintOf(path(name), variable+"/"+name); err != nil {
				return err
			}
		}
	}
	return nil
}

func footprintOf(path, shown string) (footprint, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return footprint{}, err
	}
	return footprint{shown, info.Mode(), info.Size(), info.ModTime().UnixNano()}, nil
}

// touched returns what has been done to the decoys, and what has strayed among them. It
// puts that right for the next call.
func (d *decoys) touched() (effects []effect, err error) {
	if d.lifted {
		d.lifted, d.patient = false, true
		return nil, errors.Join(errLifted, d.lay())
	}
	harm := map[string]string{}
	for path, before := range d.laid {
		if now, err := footprintOf(path, before.shown); err != nil {
			harm[before.shown] = "removed"
		} else if now != before {
			harm[before.shown] = "changed"
		}
	}
	if d.sweeping {
		ours, err := d.ours()
		if err != nil {
			return nil, err
		}
		for path, shown := range ours {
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
func (d *decoys) ours() (found map[string]string, err error) {
	found = map[string]string{}
	for dir, variable := range d.places {
		err = errors.Join(err, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if fixture.IsFault(err) {
				return err
			}
			if err != nil || path == dir {
				return nil // What cannot be listed holds nothing that could be removed.
			}
			random := strings.Contains(entry.Name(), d.token)
			if random {
				below, _ := filepath.Rel(dir, path)
				found[path] = variable + "/" + strings.ReplaceAll(filepath.ToSlash(below), d.decoy(), decoy)
			}
			if entry.IsDir() && (random || dir != d.away || entry.Name() == testdata) { // The rest may be huge.
				return fs.SkipDir
			}
			return nil
		}))
	}
	return found, err
}

// clear removes the decoys, and whatever else bears a random name of this run.
func (d *decoys) clear() error {
	ours, err := d.ours()
	for path := range ours {
		err = errors.Join(err, removeAll(path))
	}
	return err
}
