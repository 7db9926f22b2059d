package jail_test

import (
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/containment/containment/internal/testenv"
	"github.com/containment/containment/jail"
)

func TestPutToANameThatBecomesAShortNameOnMount(t *testing.T) {
	b := jailed(t, treeAt(t, testenv.OnMount(t, testenv.ShortNames), "proj/.env"), jail.Config{Deny: list(".env")})
	assert.ErrorIs(t, b.PutFunc("ENV~1", 0o644, func(io.Writer) error {
		testenv.SetShortName(t, b.host("proj/.env"), "ENV~1")
		return nil
	}), jail.ErrDenied)
	data, _ := os.ReadFile(b.host("proj/ENV~1"))
	assert.Equal(t, "proj/.env", string(data))
}

func TestShortNamesOfTemporaryFilesOnMount(t *testing.T) {
	b := jailed(t, treeAt(t, testenv.OnMount(t, testenv.ShortNames)), jail.Config{})
	b.refuses(jail.ErrDenied, overwriteOps, "CONTAI~1.TMP", "CO1F3A~1.TMP", "_7K2QX~B.TMP", "new/CO1F3A~1.TMP")
	b.writes("backup~1.tmp", "proj/backup~1.tmp")
}
