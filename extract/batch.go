package extract

import (
	"strings"
	"sync"

	"github.com/containment/containment/internal/confine"
	"github.com/containment/containment/internal/spelling"
)

// Most of the time for a small file goes to the system calls that make it. So the small
// files of one directory are collected in a batch, which another goroutine writes while
// the stage reads on. Three rules keep the result that of writing them one by one:
//
//  1. All checks, limits and callbacks stay with the stage. A batch can only succeed:
//     what it fails to write, the stage writes again itself, and that gives the error.
//  2. A member waits for the batches if it could meet one of their files, by its name
//     or as a link, and so does the removal of an earlier member.
//  3. Batches end in their order, and an error of theirs comes before any later one.
const (
	// A batch is full at batchBytes of content and names, with itemBytes for each file or report.
	batchBytes, itemBytes = 64 << 10, 512
	maxBatches            = 8
)

// batchAfter is how many entries come before the first batch, so that a small archive
// starts no goroutine.
var batchAfter = 64

// A smallName says which member a file of a batch is.
type smallName struct {
	member, name string // as the archive spells it, and below the destination
	key          string // in batches.pending
}

// A report is a call of Options.Progress that waits for the first files of a batch.
type report struct {
	files int
	name  string
	bytes int64
}

type batch struct {
	dir     string
	files   []confine.SmallFile
	names   []smallName // of those files
	reports []report
	content []byte
	size    int      // toward batchBytes
	written chan int // how many of the files were written
}

// batches is the part of a stage that this file is about.
type batches struct {
	writers sync.WaitGroup
	off     bool // a batch has failed, so no more are made
	filling *batch
	running []*batch
	spare   []*batch
	pending map[string]bool // the files of those batches, by foldedName
	failed  error           // names the member
}

// foldedName returns a text that is equal for all names which a file system could take
// for this one. It fails for a name that could have other spellings than by letter case.
func foldedName(name string) (key string, ok bool) {
	return strings.ToLower(name), spelling.OnlyCases(name)
}

// makeWay waits for the batches, unless the member is independent of them.
func (s *stage) makeWay(m *member, name string) error {
	if len(s.pending) == 0 {
		return nil
	}
	key, independent := foldedName(name)
	// A large file reports its progress while it is written.
	independent = independent && m.unsupported == nil && (m.kind == directory || m.kind == regular && m.size < progressStep)
	for ; independent && key != "."; key, _ = split(key) {
		independent = !s.pending[key]
	}
	switch {
	case !independent:
		return s.settle(0)
	case s.filling != nil && s.filling.size >= batchBytes:
		return s.settle(maxBatches)
	}
	return nil
}

// addToBatch reads a file into a batch, if the file is fit for one.
func (s *stage) addToBatch(m *member, name string) (added bool, _ error) {
	isSmall := m.size <= bufferSize && m.load == nil // Only an archive is held to the size that it claims.
	if !confine.CanWriteBatches() || s.off || s.dest.staged < batchAfter || !isSmall || m.sparse || s.mustFlushNow(m) {
		return false, nil
	}
	name = strings.Clone(name) // It may be part of a pax header, which may be large.
	key, ok := foldedName(name)
	if !ok {
		return false, nil
	}
	dir, base := split(name)
	if s.filling != nil && s.filling.dir != dir {
		if err := s.settle(maxBatches); err != nil {
			return true, err
		}
	}
	// The directory must exist. Mostly it has just been listed, and need not be opened.
	if listed := s.dest.listed; len(listed) == 0 || listed[len(listed)-1].name != dir {
		if err := s.enter(dir); err != nil {
			return true, err
		}
	}
	b := s.batchFor(dir)
	start := len(b.content)
	err := s.copy(m, name, func(data []byte) error {
		b.content = append(b.content, data...)
		return nil
	})
	// Even with bad content the file is made, since a failure to make it comes first.
	b.files = append(b.files, confine.SmallFile{Base: base, Mode: m.mode, ModTime: m.mtime, Content: b.content[start:]})
	b.names = append(b.names, smallName{strings.Clone(m.name), name, key})
	b.size += itemBytes + len(m.name) + len(name) + len(b.content) - start
	s.pending[key] = true
	return true, err
}

// batchFor returns the batch that is being filled, or starts one for dir.
func (s *stage) batchFor(dir string) *batch {
	if s.filling == nil {
		b := &batch{written: make(chan int, 1)}
		if last := len(s.spare) - 1; last >= 0 {
			b, s.spare = s.spare[last], s.spare[:last]
		}
		b.dir, b.size, b.files, b.names, b.reports, b.content = dir, 0, b.files[:0], b.names[:0], b.reports[:0], b.content[:0]
		s.filling = b
	}
	return s.filling
}

// report calls Options.Progress, once all earlier members have been written.
func (s *stage) report(name string) {
	switch {
	case s.Progress == nil || name == "":
	case len(s.pending) == 0:
		s.Progress(name, s.bytes)
	default:
		b := s.batchFor(".")
		b.reports = append(b.reports, report{len(b.files), strings.Clone(name), s.bytes})
		b.size += itemBytes + len(name)
	}
}

// settle starts the batch that is being filled, and ends all but the newest keep. It
// can change s.dir.
func (s *stage) settle(keep int) error {
	if b := s.filling; b != nil && s.failed == nil {
		s.filling, s.running = nil, append(s.running, b)
		s.writers.Go(func() { b.written <- (*confine.Root)(s.root).WriteBatch(b.dir, b.files, s.dest.unmasked) })
	}
	for s.failed == nil && (len(s.running) > keep || len(s.running) > 0 && len(s.pending) == 0) {
		b := s.running[0]
		s.running = s.running[1:]
		s.failed = s.endBatch(b)
	}
	return s.failed
}

// endBatch waits for b, writes the files that b did not, and makes its reports.
func (s *stage) endBatch(b *batch) error {
	written := <-b.written
	s.dest.staged += written
	s.dest.batched += written
	s.off = s.off || written < len(b.files)
	reports := b.reports
	for i := 0; ; i++ {
		for ; len(reports) > 0 && reports[0].files == i; reports = reports[1:] {
			s.Progress(reports[0].name, reports[0].bytes)
			if err := s.ctx.Err(); err != nil { // Progress may have canceled, and a member may be waiting.
				return failure(reports[0].name, err)
			}
		}
		if i == len(b.files) {
			s.spare = append(s.spare, b)
			return nil
		}
		f := b.names[i]
		if delete(s.pending, f.key); i >= written {
			if err := s.writeAgain(f.name, &b.files[i]); err != nil {
				return failure(f.member, err)
			}
		}
	}
}

// writeAgain is in its turn: all earlier files are written, and later ones are independent.
func (s *stage) writeAgain(name string, f *confine.SmallFile) error {
	pending := s.pending
	s.pending = nil // create must not wait for the later ones.
	defer func() { s.pending = pending }()
	return s.writeFile(&member{mode: f.Mode, mtime: f.ModTime}, name, func(write func([]byte) error) error { return write(f.Content) })
}

// orAlone runs open. If descriptors have run out, it waits until the batches have given
// theirs back, and tries again.
func (s *stage) orAlone(open func() error) error {
	err := open()
	if !lacksDescriptors(err) || len(s.running) == 0 {
		return err
	}
	s.off = true
	s.writers.Wait()
	return open()
}
