package spelling_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment/internal/spelling"
)

func TestOnlyCases(t *testing.T) {
	for _, name := range []string{"a", ".env", "My Notes/a.b.TXT"} {
		assert.True(t, spelling.OnlyCases(name), name)
	}
	for _, name := range []string{"é", "\xff", "ENV~1", "a.", "a ", "a./b", "a /b", "a::$DATA", `a\b`, "a\r"} {
		assert.False(t, spelling.OnlyCases(name), name)
	}
}
