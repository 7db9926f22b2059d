package extract

import (
	"bufio"
	"io"
)

// The output of a decompressor waits in at most aheadBuffers buffers. While its input is
// being read the two goroutines take turns, so that is read in large pieces.
const (
	aheadBuffers, aheadSize = 8, 128 << 10
	aheadInput              = 512 << 10
)

// ahead reads the output of a decompressor that works on a goroutine of its own.
//
// That goroutine never touches the input. Its requests for more wait in line behind its
// output, and Read serves them. So the caller's reader is used on the caller's goroutine,
// and only once all that came from it has been unpacked: it can block, fail or panic just
// as it could without a second goroutine.
type ahead struct {
	in     io.Reader
	pieces chan piece // closed when the goroutine ends
	served chan piece // closed to end it
	last   piece      // what Read has left of the last piece
}

// A piece is output, or the error that ends it. With isRequest, it is a buffer for input.
type piece struct {
	data      []byte
	err       error
	isRequest bool
}

// readAhead starts the decompressor that open makes. The caller must call stop.
func readAhead(in io.Reader, open func(*bufio.Reader) (io.Reader, error)) *ahead {
	// Read holds one buffer and the goroutine fills one, so neither is in the channel.
	a := &ahead{in: in, pieces: make(chan piece, aheadBuffers-2), served: make(chan piece)}
	go (&producer{pieces: a.pieces, served: a.served}).run(open)
	return a
}

func (a *ahead) Read(p []byte) (int, error) {
	for len(a.last.data) == 0 {
		if a.last.err != nil {
			return 0, a.last.err
		}
		if next := <-a.pieces; next.isRequest {
			n, err := a.in.Read(next.data)
			a.served <- piece{data: next.data[:n], err: err}
		} else {
			a.last = next
		}
	}
	n := copy(p, a.last.data)
	a.last.data = a.last.data[n:]
	return n, nil
}

// stop returns when the goroutine has ended.
func (a *ahead) stop() {
	close(a.served)
	for range a.pieces { //nolint:revive // Taking the pieces lets the goroutine go on to its end.
	}
}

// A producer is the goroutine's side of an ahead, and the decompressor's input.
type producer struct {
	pieces chan<- piece
	served <-chan piece
	buf    []byte // filled up to its length, and not yet sent
}

func (p *producer) run(open func(*bufio.Reader) (io.Reader, error)) {
	defer close(p.pieces)
	var buffers [aheadBuffers][]byte
	z, err := open(bufio.NewReaderSize(p, aheadInput))
	for i := 0; err == nil && !p.isStopped(); i = (i + 1) % aheadBuffers {
		if buffers[i] == nil {
			buffers[i] = make([]byte, 0, aheadSize)
		}
		for p.buf = buffers[i]; err == nil && len(p.buf) < cap(p.buf); {
			var n int
			n, err = z.Read(p.buf[len(p.buf):cap(p.buf)]) // This can call flush.
			p.buf = p.buf[:len(p.buf)+n]
		}
		p.flush()
	}
	p.pieces <- piece{err: err}
}

func (p *producer) flush() {
	if len(p.buf) > 0 {
		p.pieces <- piece{data: p.buf}
		p.buf = p.buf[len(p.buf):]
	}
}

func (p *producer) isStopped() bool {
	select {
	case <-p.served: // Nothing is served without a request, so it was closed.
		return true
	default:
		return false
	}
}

func (p *producer) Read(buf []byte) (int, error) {
	p.flush()
	p.pieces <- piece{data: buf, isRequest: true}
	answer, ok := <-p.served
	if !ok {
		return 0, io.ErrClosedPipe
	}
	return len(answer.data), answer.err
}
