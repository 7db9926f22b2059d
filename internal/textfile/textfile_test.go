package textfile_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment/internal/textfile"
)

func TestNewReader(t *testing.T) {
	for saved, want := range map[string]string{
		"": "", "a": "a", "é\r\n": "é\r\n", "\ufeffé": "é", "caf\xe9\x00": "caf\xe9\x00", "\ufeffcaf\xe9": "caf\xe9",
		"\xff\xfe\xe9\x00\n\x00": "é\n", "\xfe\xff\x00\xe9\x00\n": "é\n",
	} {
		got, err := io.ReadAll(textfile.NewReader(strings.NewReader(saved)))
		assert.NoError(t, err)
		assert.Equal(t, want, string(got), "%q", saved)
	}
}
