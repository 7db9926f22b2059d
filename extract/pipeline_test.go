package extract_test

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/test/testenv"
)

// An outcome is all that a caller can see of an extraction.
type outcome struct {
	err   string
	calls list
	tree  map[string]string
}

func outcomeOf(t *testing.T, top string, f format, data []byte, batchAfter int) (got outcome) {
	defer extract.BatchAfter(batchAfter)()
	s := storeIn(t, top)
	o := skipping(extract.Options{AllowLinks: true, NoSync: true}, &got.calls)
	o.Progress = func(name string, bytes int64) { got.calls = append(got.calls, fmt.Sprint(name, " ", bytes)) }
	got.err = fmt.Sprint(f.unpack(t.Context(), s.Root, "out", data, o))
	got.tree = testenv.Snapshot(t, s.Name())
	for name, state := range got.tree {
		got.tree[name] = fmt.Sprintf("%.30s %x ", state, crc32.ChecksumIEEE([]byte(state)))
		if fi := s.info(name); fi.Mode().IsRegular() {
			got.tree[name] += fmt.Sprint(fi.ModTime().Equal(stamp))
		}
	}
	require.NoError(t, s.RemoveAll("out"))
	return got
}

// compareWithSequential unpacks archives whose members often have one name, with batches and without.
func compareWithSequential(t *testing.T, top string, rounds int, links bool) {
	random, accepted := rand.New(rand.NewPCG(3, 4)), 0
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range rounds {
		var members list
		for i := range 3 + random.IntN(12) {
			dir := pick("", "", "d/", "d/", "D/", "d/e/", "e/", "long-directory/")
			name := dir + pick("f", "f", "F", "g", "h", "i", "é", "É", "long-file-name", "LONG-F~1", "g.", "e")
			switch kind := random.IntN(60); {
			case kind < 6:
				members = append(members, pick(name+"/", "./"+dir))
			case kind < 9 && links:
				members = append(members, name+pick(" -> f", " -> /", " => d/f", " => f"))
			case kind == 9:
				members = append(members, pick("d", "../f", dir+strings.Repeat("x", 300), "f/below"))
			case kind < 13:
				members = append(members, name+" = "+strings.Repeat(fmt.Sprint(i), 70_000))
			default:
				members = append(members, fmt.Sprint(name, " = ", i, pick("", " @600", " @666")))
			}
		}
		data := tarOf(t, members...)
		if random.IntN(8) == 0 {
			data = data[:random.IntN(len(data)/512)*512+1]
		}
		want := outcomeOf(t, top, asTar, data, math.MaxInt)
		require.Equal(t, want, outcomeOf(t, top, asTar, data, 0), "%.30q", members)
		if want.err == "<nil>" {
			accepted++
		}
	}
	assert.Greater(t, accepted, rounds/4)
	assert.Less(t, accepted, rounds)
}

func needBatches(t *testing.T) {
	if !extract.CanWriteBatches() {
		t.Skip("needs a system on which files are written in batches")
	}
}

func TestBatchesChangeNothing(t *testing.T) {
	needBatches(t)
	testenv.NoLeaks(t)
	compareWithSequential(t, testenv.Dir(t), rounds(100, 200, 1000), true)
}

// manyFiles returns directories with enough files for batches.
func manyFiles() (members list) {
	for i := range 400 {
		if i%25 == 0 && i < 200 {
			members = append(members, fmt.Sprint("d", i/25, "/"))
		}
		members = append(members, fmt.Sprint("d", min(i/25, 9), "/f", i, " = ", strings.Repeat(fmt.Sprint(i), i*4)))
	}
	return members
}

func TestBatchesOfManyFiles(t *testing.T) {
	needBatches(t)
	tooLong := "d9/" + strings.Repeat("x", 300)
	eachFormat(t, nil, func(t *testing.T, f format) {
		for says, last := range map[string]list{"<nil>": nil, "too long": {tooLong, "e/f", "l -> /", "../f"}} {
			top, data := testenv.Dir(t), f.pack(t, append(manyFiles(), last...)...)
			got := outcomeOf(t, top, f, data, 64)
			assert.Contains(t, got.err, says)
			assert.Equal(t, outcomeOf(t, top, f, data, math.MaxInt), got)
		}
	})
}

// The report of a batch is made while a later member waits, which must then go no further.
func TestCancelInProgressEndsTheCalls(t *testing.T) {
	needBatches(t)
	defer extract.BatchAfter(0)()
	for _, next := range (list{"g", "é/", "l -> f", "l -> /", "../f"}) {
		var calls list
		ctx, cancel := context.WithCancel(t.Context())
		o := skipping(*withLinks, &calls)
		o.Progress = func(name string, _ int64) {
			calls = append(calls, name)
			cancel()
		}
		assert.ErrorIs(t, asTar.unpack(ctx, newStore(t).Root, "out", tarOf(t, "f", next), o), context.Canceled, next)
		assert.Equal(t, list{"f"}, calls, next)
	}
}

func TestCountOfManyFilesMissesNone(t *testing.T) {
	needBatches(t)
	s, data := newStore(t), tarOf(t, append(manyFiles(), "a/b/c/d/e/f/g")...)
	for _, victim := range (list{"d0/f0", "d5", "d9/f399", "a/b/c/d/e/f/g"}) {
		err := asTar.unpack(t.Context(), s.Root, "out", data, inspecting(false, func() {
			require.NoError(t, s.RemoveAll(s.stagingIn(".")+"/"+victim))
		}))
		require.ErrorContains(t, err, "removed or changed", victim)
	}
	s.accepts(asTar, "out", data, nil)
}

func TestBatchWritesThroughNoLink(t *testing.T) {
	needBatches(t)
	defer extract.BatchAfter(0)()
	s := newStore(t)
	s.accepts(asTar, "out", tarOf(t, "l -> ../../secret", "l = new", "f = 1", "h => f", "h = 2"), withLinks)
	s.holds("out", "l = new", "f = 1", "h = 2")
	s.refuses(containment.ErrSymlink, asTar, "dir", tarOf(t, "d/", "d -> ../..", "d/new"), withLinks)
	s.refuses(containment.ErrSymlink, asTar, "dir", tarOf(t, "e/", "d/", "d -> e", "d/new"), withLinks)
	assert.Contains(t, testenv.Snapshot(t, s.top)["secret"], " secret")
}

func goroutine() string {
	stack := make([]byte, 64)
	id, _, _ := strings.Cut(string(stack[:runtime.Stack(stack, false)]), "[")
	return id
}

func TestCallersCodeStaysOnItsGoroutine(t *testing.T) {
	s, caller, calls := newStore(t), goroutine(), map[string]bool{}
	on := func(what string) bool {
		calls[what] = true
		return assert.Equal(t, caller, goroutine(), what)
	}
	data := bytes.NewReader(gzipped(t, tarOf(t, append(manyFiles(), "\xe9", "l -> /")...)))
	r := readerFunc(func(p []byte) (int, error) {
		on("Read")
		return data.Read(p[:min(len(p), 1000)])
	})
	require.NoError(t, extract.Tar(hooked{t.Context(), func() { on("Err") }}, s.Root, "out", r, &extract.Options{
		Exclude: func(string) bool { return !on("Exclude") },
		Skip:    func(string, error) bool { return on("Skip") },
		Progress: func(name string, _ int64) {
			on("Progress")
			s.info(s.stagingIn(".") + "/" + name) // It has been written.
		},
		DecodeName: func(string) (string, error) { return fmt.Sprint(on("DecodeName")), nil },
	}))
	assert.Len(t, calls, 6)
}

// A bubble of synctest fails if a goroutine is left in it, or if all of them block.
func TestPipelineEndsWithTheCall(t *testing.T) {
	testenv.NoLeaks(t)
	s, data := newStore(t), gzipped(t, tarOf(t, append(manyFiles(), "big = "+strings.Repeat("x", 3<<20))...))
	panicking := readerFunc(func([]byte) (int, error) { panic(errNo) })
	s.unchanged(func() {
		synctest.Test(t, func(t *testing.T) {
			for _, cut := range []int{600, len(data) / 3, len(data)} {
				assert.PanicsWithValue(t, errNo, func() {
					_ = extract.Tar(t.Context(), s.Root, "out", io.MultiReader(bytes.NewReader(data[:cut]), panicking), nil)
				})
				require.ErrorIs(t, extract.Tar(t.Context(), s.Root, "out", io.MultiReader(bytes.NewReader(data[:cut]), iotest.ErrReader(errNo)), nil), errNo)
			}
			at := func(do func()) *extract.Options {
				done := false
				return &extract.Options{Progress: func(name string, _ int64) {
					assert.False(t, done)
					if done = name == "d4/f110"; done {
						do()
					}
				}}
			}
			assert.PanicsWithValue(t, errNo, func() { _ = asTar.unpack(t.Context(), s.Root, "out", data, at(func() { panic(errNo) })) })
			ctx, cancel := context.WithCancel(t.Context())
			require.ErrorIs(t, asTar.unpack(ctx, s.Root, "out", data, at(cancel)), context.Canceled)
		})
	})
}

// A client that sends a bad member and then waits gets its answer.
func TestRefusalDoesNotWaitForMoreInput(t *testing.T) {
	s, data := newStore(t), tarOf(t, "f = "+strings.Repeat("x", 300_000), "../f")
	data = data[:len(data)-1024]
	stall := readerFunc(func([]byte) (int, error) {
		t.Error("read beyond what was needed")
		return 0, errNo
	})
	padding := tarOf(t, "g = "+strings.Repeat("\x00y", 40_000)) // A decompressor holds its last output back.
	for _, sent := range [][]byte{data, gzipped(t, slices.Concat(data, padding))} {
		require.ErrorIs(t, extract.Tar(t.Context(), s.Root, "out", io.MultiReader(bytes.NewReader(sent), stall), nil), fs.ErrPermission)
	}
}

// The content is several times the buffers of the decompressor, and comes in uneven pieces.
func TestDecompressedContentIsExact(t *testing.T) {
	var content strings.Builder
	for i := 0; content.Len() < 4<<20; i++ {
		fmt.Fprintln(&content, i)
	}
	random, data := rand.New(rand.NewPCG(5, 6)), gzipped(t, tarOf(t, "f = "+content.String()))
	for _, most := range []int{3000, 1 << 20} {
		s, r := newStore(t), bytes.NewReader(data)
		require.NoError(t, extract.Tar(t.Context(), s.Root, "out", readerFunc(func(p []byte) (int, error) {
			return r.Read(p[:min(len(p), 1+random.IntN(most))])
		}), nil))
		got, err := s.ReadFile("out/f")
		require.NoError(t, err)
		assert.True(t, content.String() == string(got))
	}
}
