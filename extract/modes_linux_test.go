package extract_test

import (
	"io/fs"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment/extract"
)

// Where chmod is refused, a directory is published with the mode that it was made with.
func TestStickyDirectoryIsNeverOpenWithoutItsBit(t *testing.T) {
	needModes(t)
	defer syscall.Umask(syscall.Umask(0))
	s, made := newStore(t), map[string]fs.FileMode{}
	s.accepts(asTar, "out", tarOf(t, "tmp/ @1777", "open/ @777"), &extract.Options{Progress: func(name string, _ int64) {
		made[name] = s.info(s.stagingIn(".")+"/"+name).Mode() &^ fs.ModeDir
	}})
	assert.Equal(t, map[string]fs.FileMode{"tmp": 0o755, "open": 0o777}, made)
	assert.Equal(t, fs.ModeDir|fs.ModeSticky|0o777, s.info("out/tmp").Mode())
}
