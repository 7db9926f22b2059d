package sys

import (
	"errors"
	"io"
	"math"
	"os"
	"slices"
)

// ReadAll reads f to its end. size is how long it is expected to be.
func ReadAll(f *os.File, size int64) ([]byte, error) {
	// One byte more shows the end without growing. A sparse file can claim any
	// size, and files in /proc claim none and must be read in large pieces.
	const least, most = 512, math.MaxInt32 / 2
	data := make([]byte, 0, max(least, min(size, most)+1))
	for {
		n, err := f.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
		if errors.Is(err, io.EOF) {
			return data, nil
		}
		if err != nil {
			return data, err
		}
		data = slices.Grow(data, 1)
	}
}
