package main

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"io"

	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/fault"
)

// These are from RFC 8878. The last four bits of a skippable frame's magic are free.
const zstdMagic, skippableMagic = 0xfd2fb528, 0x184d2a50

var errNotZstd = fault.Because(extract.ErrFormat, "data of another kind follows a zstd frame")

// copyZstd is io.Copy for a series of zstd frames, and stops at anything else. The
// zstd program would also decode xz or lzma there, with no limit on its memory.
// What is wrong inside a frame, or a frame cut short, is for the program to report.
func copyZstd(dst io.Writer, src io.Reader) (int64, error) {
	c := &frameCopier{dst: bufio.NewWriter(dst), src: src}
	for c.err == nil {
		c.frame()
	}
	if errors.Is(c.err, io.EOF) {
		c.err = nil
	}
	return c.copied, cmp.Or(c.err, c.dst.Flush())
}

// A frameCopier copies nothing more after its first error.
type frameCopier struct {
	dst    *bufio.Writer
	src    io.Reader
	copied int64
	err    error
}

func (c *frameCopier) frame() {
	switch magic := c.number(4); {
	case c.err != nil:
		return
	case magic&^0xf == skippableMagic:
		c.copy(c.dst, c.number(4))
		return
	case magic != zstdMagic:
		c.err = errNotZstd
		return
	}
	// The flags give the lengths of the window size, dictionary number and content size.
	flags := c.number(1)
	singleSegment, hasChecksum := flags>>5&1, flags>>2&1
	c.copy(c.dst, 1-singleSegment+[]int64{0, 1, 2, 4}[flags&3]+[]int64{singleSegment, 2, 4, 8}[flags>>6])
	for last := false; !last && c.err == nil; {
		block := c.number(3)
		size := block >> 3
		if repeatsOneByte := block>>1&3 == 1; repeatsOneByte {
			size = 1
		}
		c.copy(c.dst, size)
		last = block&1 != 0
	}
	c.copy(c.dst, 4*hasChecksum)
}

// number copies a little-endian number of up to four bytes, and returns it.
func (c *frameCopier) number(size int64) int64 {
	var read firstBytes
	c.copy(io.MultiWriter(c.dst, &read), size)
	return int64(binary.LittleEndian.Uint32(append(read, 0, 0, 0, 0)))
}

func (c *frameCopier) copy(dst io.Writer, size int64) {
	if c.err == nil {
		size, c.err = io.CopyN(dst, c.src, size)
		c.copied += size
	}
}
