//go:build windows

package jail_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/windows"

	"github.com/containment/containment"
	"github.com/containment/containment/jail"
)

func (b testJail) shortName(entry string) string {
	buf := make([]uint16, 1024)
	_, err := windows.GetShortPathName(windows.StringToUTF16Ptr(b.host(entry)), &buf[0], uint32(len(buf)))
	require.NoError(b.t, err)
	short := filepath.Base(windows.UTF16ToString(buf))
	if strings.EqualFold(short, filepath.Base(entry)) {
		b.t.Skip("needs a volume with 8.3 names")
	}
	return short
}

func TestShortNames(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env", "credentials"), ReadOnly: list("long directory/package-lock.json")},
		"proj/.env", "proj/credentials/f", "proj/long directory/package-lock.json", "proj/ordinary name.text")
	b.refuses(jail.ErrDenied, allOps, b.shortName("proj/.env"), b.shortName("proj/credentials")+"/f")
	dir := b.shortName("proj/long directory")
	b.refuses(jail.ErrReadOnly, changeOps, dir+"/"+b.shortName("proj/long directory/package-lock.json"))
	b.refuses(jail.ErrReadOnly, unlinkOps, dir)
	b.reads(b.shortName("proj/ordinary name.text"), "proj/ordinary name.text")
}

func TestOtherSpellings(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env")}, "proj/.env", "proj/f")
	b.refuses(containment.ErrInvalidName, allOps, ".env.", ".env ", ".env::$DATA", "$TOP/proj/.env::$DATA", "NUL", `~\f`)
	b.refuses(jail.ErrDenied, allOps, "$TOP/proj/.env.", `\\?\$TOP\proj\.env`)
	b.refuses(containment.ErrEscapes, allOps, b.top[:2]+"f", b.top[2:]+`\proj\f`)
	b.reads(`\\?\$TOP\proj\f`, "proj/f")
}
