package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFindsWhatOnlyOneSystemRejects(t *testing.T) {
	if testing.Short() {
		t.Skip("needs the go command")
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":    "module sample\n\ngo 1.25\n",
		"a.go":      "package sample\n\nfunc big() int { return 1 << 40 }\n",
		"a_test.go": "package sample\n\nimport \"syscall\"\n\nfunc id() int { return syscall.Gettid() }\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	assert.NoError(t, check(dir, "linux/arm64"))
	assert.ErrorContains(t, check(dir, "linux/arm"), "overflows")
	assert.ErrorContains(t, check(dir, "freebsd/amd64"), "undefined: syscall.Gettid")
}
