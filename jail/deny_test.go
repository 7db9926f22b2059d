package jail_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment/internal/test/testenv"
	"github.com/containment/containment/jail"
)

func TestDeny(t *testing.T) {
	testenv.WithAndWithoutOpenat2(t, func(t *testing.T) {
		b := newJail(t, jail.Config{Deny: list(".env", "", "*.PEM", "secrets"), ReadOnly: list("../lib")},
			"proj/.env", "proj/d/key.pem", "proj/secrets/f", "lib/.env", "proj/.env.example", "proj/d/pem", "proj/d/secrets2/f", "proj/file")
		b.refuses(jail.ErrDenied, allOps, ".env", ".ENV", "$TOP/proj/.env", "d/key.pem", "d/new.Pem", "secrets", "secrets/", "secrets/f",
			"secrets/none", "secrets/f/x", "new/secrets/x", "../lib/.env", "$TOP/lib/.env", "file/.env")
		for _, name := range list(".env.example", "d/pem", "d/secrets2/f") {
			b.reads(name, "proj/"+name)
			b.writes(name, "proj/"+name)
		}
		entries, err := b.ReadDir(".")
		require.NoError(t, err)
		assert.Equal(t, list(".env.example", "d", "file", "spare"), names(entries))
	})
}

func TestDenyAsTypedAndAsResolved(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env", "secrets")},
		"proj/f", "proj/secrets/f", "proj/d/.env", "proj/.env -> f", "proj/to-env -> d/.env", "proj/to-dir -> secrets",
		"proj/via -> .env", "proj/secrets/back -> ../f", "proj/to-new -> d/secrets", "proj/fine -> f")
	b.refuses(jail.ErrDenied, allOps, ".env", "to-dir/f", "secrets/back")
	b.refuses(jail.ErrDenied, followOps, "to-env", "to-dir", "via", "to-new")
	b.reads("fine", "proj/f")
	assert.NoError(t, b.Remove("to-env"))
	testenv.NeedLiteralDots(t)
	b.refuses(jail.ErrDenied, allOps, "secrets/../f", "d/secrets/../../f")
}

func TestDenyInAnyLetterCase(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list("*.key", "secrets", "Ключ*", "ΟΔΟΣ", "passwd", "config", "[A-C]?.x", "[X-z]y", "q?")})
	for _, name := range list("a.KEY", "a.\u212aey", "ſecrets", "SECRETS", "кЛЮЧ1", "οδος", "οδοσ", "paßwd", "PAẞWD", "conﬁg",
		"con\u200dfig", "config\ufe0f", "b1.X", "Bé.x", "_y", "Qß") {
		assert.ErrorIs(t, b.put(name), jail.ErrDenied, name)
	}
	for _, name := range list("a.keys", "secret", "клюв", "paswd", "d1.x", "qss") {
		b.writes(name, "proj/"+name)
	}
}

func TestDenyStartsBelowARoot(t *testing.T) {
	entries := list(".hidden/proj/f", ".hidden/proj/.git/f", ".hidden/other", ".lib/f", ".lib/.f", "plain")
	c := jail.Config{Root: "$TOP/.hidden/proj", Deny: list(".*"), ReadOnly: list(".git", "$TOP/.lib")}
	b := newJail(t, c, entries...)
	b.reads("$TOP/.hidden/proj/../proj/f", ".hidden/proj/f")
	b.reads("$TOP/.lib/f", ".lib/f")
	b.writes("f", ".hidden/proj/f") // Put's temporary file is no request.
	b.refuses(jail.ErrDenied, readOps, ".git/f", "$TOP/.hidden/proj/.git/f", "$TOP/.lib/.f")

	// A wider root takes nothing from the project, and gives nothing that is denied.
	c.ReadOnly = append(c.ReadOnly, "$TOP")
	b = newJail(t, c, entries...)
	b.reads("$TOP/plain", "plain")
	b.writes("f", ".hidden/proj/f")
	b.refuses(jail.ErrDenied, readOps, "../other", "$TOP/.lib/f")

	b = newJail(t, jail.Config{Deny: list(".*"), ReadOnly: list("$TOP/alias/.ssh/pub"), Unconfined: true}, "alias/.ssh/pub/f")
	b.refuses(jail.ErrDenied, readOps, "$TOP/alias/.ssh/pub/f")
}

func TestDeniedEntriesStayDeniedWhenTheirDirectoryMoves(t *testing.T) {
	b := newJail(t, jail.Config{Deny: list(".env"), Writable: list("../sib")}, "proj/d/.env", "proj/d/f", "sib/")
	require.NoError(t, b.rename("d", "../sib/e"))
	b.reads("../sib/e/f", "proj/d/f")
	b.refuses(jail.ErrDenied, allOps, "../sib/e/.env")
	b.refuses(jail.ErrDenied, unlinkOps[1:2], "../sib/e")
	assert.Error(t, b.Remove(b.path("../sib/e")))
}

func TestDenyClassesHoldInAnyLetterCase(t *testing.T) {
	top := tree(t)
	for pattern, c := range map[string]struct{ denied, allowed []string }{
		"[X-z]y":      {list("ay", "Ay", "xY", "_y"), list("1y", "@y")},
		"[0-B]y":      {list("by", "BY", "@y"), list("cy", "Cy", "_y")},
		"[^a-c]Y":     {list("dy", "Dy", "1y"), list("ay", "Ay")},
		"[^^A]y":      {list("by", "By", "ay"), list("^y")},
		"[Я\\]]\\[A]": {list("я[a]", "][A]"), list("яa", "ю[a]")},
		"Maß[A-B]":    {list("massa", "MAẞB"), list("massc")},
	} {
		b := jailed(t, top, jail.Config{Deny: list(pattern)})
		for _, name := range c.denied {
			assert.ErrorIs(t, b.put(name), jail.ErrDenied, "%s %s", pattern, name)
		}
		for _, name := range c.allowed {
			assert.NoError(t, b.put(name), "%s %s", pattern, name)
		}
	}
}
