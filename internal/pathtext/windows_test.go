package pathtext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParse(t *testing.T) {
	for text, want := range map[string][2]string{
		`a\b/c`:                {"", "a/b/c"},
		`a\link\..\b\`:         {"", "a/b/"},
		`a\..\..\b`:            {"", "../b"},
		`\a\..\..\b`:           {"", "/b"},
		`c:\`:                  {"c:", "/"},
		`C:/a/./b`:             {"C:", "/a/b"},
		`\\?\C:\a`:             {"C:", "/a"},
		`\??\C:\a`:             {"C:", "/a"},
		`\\.\C:\a\..\b`:        {"C:", "/b"},
		`\\host\share`:         {`\\host\share`, "/"},
		`//host/share/../a`:    {`\\host\share`, "/a"},
		`\\?\unc\host\share\a`: {`\\host\share`, "/a"},
		`\\?\Volume{1}\a`:      {`\\?\Volume{1}`, "/a"},
	} {
		volume, rest, err := ParseWindows(text)
		assert.NoError(t, err, text)
		assert.Equal(t, want, [2]string{volume, rest}, text)
	}
	for _, text := range []string{`C:`, `C:a`, `\\.\NUL`, `\\.\C:`, `\\.\pipe\p`, `\\?\GLOBALROOT\Device\x`, `\\host`, `\\\share`, `\\host\..\a`, `\\?`} {
		_, _, err := ParseWindows(text)
		assert.ErrorIs(t, err, ErrNoVolume, text)
	}
	for _, text := range []string{`a\NUL`, `NUL\..\a`, `dir.\a`, `.. \a`, `ab:stream`, `C:\a::$DATA`, `\\?\C:\a\..\b`, `\\?\C:\a/b`, `\\?\C:\a.`} {
		_, _, err := ParseWindows(text)
		assert.Error(t, err, text)
		assert.NotErrorIs(t, err, ErrNoVolume, text)
	}
}

func TestRemote(t *testing.T) {
	for volume, want := range map[string]bool{`\\host\share`: true, "C:": false, `\\?\Volume{1}`: false, "": false} {
		assert.Equal(t, want, IsShare(volume), volume)
	}
}
