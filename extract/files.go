package extract

import (
	"cmp"
	"os"

	"github.com/containment/containment/internal/confine"
)

const (
	bufferSize = 64 << 10

	// progressStep is how many bytes of one member pass between reports.
	progressStep = 16 * bufferSize
)

func (s *stage) addFile(m *member, name string) error {
	_, base := split(name)
	if err := s.countName(base); err != nil {
		return err
	}
	if added, err := s.addToBatch(m, name); added {
		return err
	}
	return s.writeFile(m, name, func(write func([]byte) error) error { return s.copy(m, name, write) })
}

// A content passes the bytes of a file to write, piece by piece.
type content func(write func([]byte) error) error

func (s *stage) writeFile(m *member, name string, read content) error {
	_, base := split(name)
	var f *os.File
	err := s.create(name, func(base string) (err error) {
		f, err = s.dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, m.mode)
		return err
	})
	if err != nil {
		return err
	}
	if hasTime, err := s.fill(f, m, read); hasTime || err != nil {
		return err
	}
	return setTime(s.dir, base, m.mtime)
}

// fill writes a member to f, and closes f. It reports whether it set the time.
func (s *stage) fill(f *os.File, m *member, read content) (hasTime bool, err error) {
	defer func() { err = cmp.Or(err, f.Close()) }() // This also runs when Progress panics.
	var size int64
	err = read(func(data []byte) (err error) {
		if !m.sparse || !allZero(data) {
			_, err = f.WriteAt(data, size)
		}
		size += int64(len(data))
		return err
	})
	if err == nil && m.sparse {
		err = f.Truncate(size)
	}
	if err == nil && m.mode&^s.dest.unmasked != 0 { // The umask took some bits.
		err = unlessRefused(f.Chmod(m.mode))
	}
	hasTime = confine.TrySetModTime(f, "", m.mtime)
	if err == nil && s.mustFlushNow(m) {
		err = confine.Flush(f)
	}
	return hasTime, err
}

// mustFlushNow reports whether a file's mode will keep syncStaged from opening it.
func (s *stage) mustFlushNow(m *member) bool { return !s.NoSync && !confine.CanOpenToFlush(m.mode) }

// discard reads the content of a member that is left out. It counts as any other.
func (s *stage) discard(m *member) error {
	return s.copy(m, "", func([]byte) error { return nil })
}

// copy passes the content of a member to write, within MaxBytes.
func (s *stage) copy(m *member, name string, write func([]byte) error) error {
	room := s.MaxBytes - s.bytes
	for done := int64(0); ; {
		n, err := 0, s.ctx.Err()
		for err == nil && n < len(s.buf) {
			var more int
			more, err = m.body.Read(s.buf[n:])
			n += more
		}
		ended := isEnd(err)
		if err != nil && !ended {
			return err
		}
		// Both readers fail unless the size is what the header claims. So a claim that
		// is too large can refuse early, but only the count of bytes can accept.
		if done += int64(n); done > room || !ended && m.size > room {
			return curedBy(exceeds(s.MaxBytes, "bytes"), "MaxBytes")
		}
		s.bytes += int64(n)
		if err := write(s.buf[:n]); err != nil || ended {
			return err
		}
		if done%progressStep == 0 {
			s.report(name)
		}
	}
}
