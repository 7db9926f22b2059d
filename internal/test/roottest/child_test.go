package roottest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Three processes take part: this one, a parent that calls InChild, and its child.
func TestInChildPassesASkipOn(t *testing.T) {
	if os.Getenv("ROOTTEST_PARENT") != "" {
		InChild(t, func(string) { t.Skip("the child's reason") }, "child")
		return
	}
	t.Setenv("ROOTTEST_PARENT", "1")
	out, err := Child(t, "").CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "\n--- SKIP: "+t.Name())
	assert.Contains(t, string(out), "the child's reason")
}
