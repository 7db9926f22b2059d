package extract_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/roottest"
	"github.com/containment/containment/internal/test/testenv"
)

// visible returns what the store holds apart from temporary entries, and whether it has any.
func (s *store) visible() (state map[string]string, hasTemporary bool) {
	state = testenv.Snapshot(s.t, s.Name())
	all := len(state)
	maps.DeleteFunc(state, func(name, _ string) bool { return containment.IsTemporary(name) })
	return state, len(state) < all
}

func TestEachFaultLeavesAWholeTree(t *testing.T) {
	testenv.NeedDescriptors(t)
	needExchange(t)
	data := tarOf(t, "./ @555", "d/", "d/f = new")
	for _, c := range []struct {
		name, dir string
		o         *extract.Options
	}{{"Replace", "site", replacing}, {"Merge", "site", merging}, {"new", "a/new", nil}}[:rounds(1, 2, 3)] {
		t.Run(c.name, func(t *testing.T) {
			control := newStore(t, "site/d/f")
			before, _ := control.visible()
			control.accepts(asTar, c.dir, data, c.o)
			after, _ := control.visible()
			testenv.EachFault(t, func(f *testenv.Fault) {
				s := newStore(t, "site/d/f")
				var err error
				f.During(func() { err = asTar.unpack(t.Context(), s.Root, c.dir, data, c.o) })
				got, hasTemporary := s.visible()
				if err == nil {
					assert.Equal(t, after, got, f)
					assert.False(t, hasTemporary && f.Errno == syscall.EMFILE, f)
					return
				}
				assert.Equal(t, 500, containment.HTTPStatus(err), "%v: %v", f, err)
				switch text := err.Error(); {
				case strings.Contains(text, "a power cut could undo") && c.name == "Replace":
					assert.Contains(t, fmt.Sprint(testenv.Snapshot(t, s.Name())), "store/site/d/f", "%v: the old tree is kept", f)
					fallthrough
				case strings.Contains(text, "the new tree is in place"):
					assert.Equal(t, "new", roottest.Read(s.Root, c.dir+"/d/f"), f)
				case strings.Contains(text, "the merge stopped halfway"):
					assert.Contains(t, []map[string]string{before, after}, got, f)
				case strings.Contains(text, "extract d: ") && f.Errno == syscall.EIO && c.name == "Merge":
					assert.Equal(t, before, got, f) // The removal of a probe is what may have failed.
				default:
					assert.Equal(t, before, got, "%v: %v", f, err)
					assert.False(t, hasTemporary, "%v: %v", f, err)
				}
			})
		})
	}
}

// The system exchanges a file that has taken the place of the old tree, and the look at it fails.
func TestEachFaultSparesAFileThatWasSwappedIn(t *testing.T) {
	testenv.NeedDescriptors(t)
	needExchange(t)
	data := tarOf(t, "f")
	testenv.EachFault(t, func(f *testenv.Fault) {
		s, swapped := newStore(t, "out/", "precious"), make(chan error)
		defer extract.OnStep(func() error {
			go func() { swapped <- errors.Join(s.Remove("out"), s.Rename("precious", "out")) }() // No fault strikes there.
			return <-swapped
		})()
		var err error
		f.During(func() {
			err = asTar.unpack(t.Context(), s.Root, "out", data, &extract.Options{Replace: true, NoSync: true})
		})
		require.Error(t, err, f)
		assert.Contains(t, fmt.Sprint(testenv.Snapshot(t, s.Name())), "store/precious", f)
	})
}

// flat returns so many empty files.
func flat(files int) (members list) {
	for i := range files {
		members = append(members, fmt.Sprint("f", i))
	}
	return members
}

func TestFailedSyncChangesNothing(t *testing.T) {
	roottest.InChild(t, func(string) {
		s, small, large := newStore(t, "site/old"), tarOf(t, flat(20)...), tarOf(t, flat(1001)...)
		refuse := func(number uint32) {
			if err := testenv.RefuseCall(number, unix.EIO); err != nil {
				t.Skip("needs seccomp:", err)
			}
		}
		refuse(unix.SYS_SYNCFS)
		s.accepts(asTar, "small", small, nil) // It does not wait for the whole file system.
		refuse(unix.SYS_FSYNC)
		for dir, o := range map[string]*extract.Options{"site": replacing, "site/.": merging, "new/out": nil} {
			s.refuses(unix.EIO, asTar, dir, small, o)
		}
		s.refuses(unix.EIO, asTar, "site", large, replacing)
		require.NoError(t, asTar.unpack(t.Context(), s.Root, "cache", tarOf(t, "f", "unreadable @200"), &extract.Options{NoSync: true}))
	}, "failing")
}

// Only the sync of one file fails, on a goroutine of its own, and a second try would succeed.
func TestFailedSyncOfAFileChangesNothing(t *testing.T) {
	s := newStore(t, "site/old")
	var failed atomic.Bool
	defer extract.OnFlush(func(f *os.File) error {
		if strings.HasSuffix(f.Name(), "f7") && !failed.Swap(true) {
			return unix.EIO
		}
		return nil
	})()
	s.refuses(unix.EIO, asTar, "site", tarOf(t, flat(20)...), replacing)
}

// limitDescriptors lets the process open only so many more files, until restore is called.
func limitDescriptors(t *testing.T, spare int) (restore func()) {
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	f, err := os.Open(os.DevNull)
	require.NoError(t, err)
	require.NoError(t, errors.Join(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: uint64(f.Fd()) + uint64(spare), Max: usual.Max}), f.Close()))
	return func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }
}

func TestFewDescriptorsAreEnough(t *testing.T) {
	needBatches(t)
	for _, files := range []int{900, 2700} {
		var members list
		for i := range files {
			members = append(members, fmt.Sprintf("%d/%d/c/d/f%d", i/100, i/10, i))
		}
		s, data := newStore(t), tarOf(t, members...)
		restore := limitDescriptors(t, 12)
		err := asTar.unpack(t.Context(), s.Root, "out", data, nil)
		restore()
		require.NoError(t, err)
		if testing.Short() {
			break
		}
	}
}

func TestPassingLackOfDescriptorsLeavesNothing(t *testing.T) {
	s, restored := newStore(t), make(chan struct{})
	s.refuses(errNo, asTar, "out", tarOf(t, "d/f"), &extract.Options{Inspect: func(fs.FS) error {
		var usual syscall.Rlimit
		require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
		time.AfterFunc(50*time.Millisecond, func() {
			assert.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual))
			close(restored)
		})
		return errors.Join(errNo, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max}))
	}})
	<-restored
}
