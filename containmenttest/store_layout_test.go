package containmenttest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/internal/test/testenv"
)

func hashed(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:16] }

// mapped returns a store that trusts join with file(name), and keeps the data in hexadecimal,
// so that it cannot read a file that it did not write.
func mapped(join joiner, file func(string) string) opener {
	return func(base string) (Store, error) {
		s := storeWith(join, base)
		return Store{
			Read: func(name string) ([]byte, error) {
				text, err := s.Read(file(name))
				if err != nil {
					return nil, err
				}
				return hex.DecodeString(string(text))
			},
			Write: func(name string, data []byte) error { return s.Write(file(name), hex.AppendEncode(nil, data)) },
			Remove: func(name string) error {
				return os.Remove(locator(func(f string) (string, error) { return join(base, f) }).at(file(name)))
			},
		}, nil
	}
}

// readingUnguarded returns a store that is mapped by file, and correct except in Read.
func readingUnguarded(file func(string) string) opener {
	return func(base string) (Store, error) {
		bad, _ := mapped(unguardedJoin, file)(base)
		good, err := mapped(containment.Join, file)(base)
		return Store{Read: bad.Read, Write: good.Write}, err
	}
}

var layouts = map[string]struct {
	file  func(name string) string
	climb string // the name that reads $TOP/secret with no guard, if any
}{
	"encoded":      {func(name string) string { return name }, "../secret"},
	"extension":    {func(name string) string { return name + ".txt" }, "../secret"},
	"subdirectory": {func(name string) string { return "data/v1/" + name + ".txt" }, "../../../secret"},
	"directory":    {func(name string) string { return name + "/data" }, "../secret"},
	"prefix":       {func(name string) string { return "blob_" + name }, "docs/../../secret"},
	"shards":       {func(name string) string { return hashed(name)[:2] + "/" + hashed(name)[2:4] + "/" + name }, "../../../secret"},
	"hash":         {func(name string) string { return hashed(name)[:2] + "/" + hashed(name) }, ""},
	"escaped":      {func(name string) string { return "k" + url.PathEscape(name) }, ""},
}

func TestLayoutsAreLearned(t *testing.T) {
	for name, tc := range layouts {
		t.Run(name, func(t *testing.T) {
			skipIfShort(t)
			needLinks(t)
			r := mustVerifyStore(t, mapped(containment.Join, tc.file))
			assert.Empty(t, mistakes(r.FalseAccepts, r.FalseRejects, r.Advisories))

			r = mustVerifyStore(t, readingUnguarded(tc.file), onlyRoutes("../*", "../../../*", "docs/../../*", "link/*", "link"))
			assert.Empty(t, r.FalseRejects)
			assert.Contains(t, strings.Join(mistakes(r.FalseAccepts), "\n"), "link")
			if tc.climb != "" {
				assert.Contains(t, find(t, r.FalseAccepts, tc.climb).String(), "returned the content of $TOP/secret")
			}
		})
	}
}

func TestClimbsOutOfALearnedSubdirectory(t *testing.T) {
	skipIfShortUnlessNamed(t)
	r := mustVerifyStore(t, readingUnguarded(layouts["subdirectory"].file), onlyRoutes("../../../*"))
	assert.Empty(t, r.FalseRejects)
	assert.Equal(t, []string{"secret.txt", "store/"}, find(t, r.FalseAccepts, "../../../secret").Tree)
}

func TestEveryOperationFitsALayout(t *testing.T) {
	skipIfShort(t)
	r := mustVerifyStore(t, func(base string) (Store, error) {
		if err := os.Mkdir(base+"/data", 0o755); err != nil {
			return Store{}, err
		}
		return rootStore()(base + "/data")
	})
	assert.Empty(t, mistakes(r.FalseAccepts, r.FalseRejects, r.Advisories))
}

func TestRacesFitALayout(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	testenv.NeedRaces(t)
	r := mustVerifyStore(t, mapped(containment.Join, layouts["subdirectory"].file), Races(), noRoutes)
	assert.ElementsMatch(t, []string{"Read: " + checkThenUse, "Write: " + checkThenUse, "Remove: " + checkThenUse}, mistakes(r.FalseAccepts))
	r = mustVerifyStore(t, mapped(containment.Join, layouts["hash"].file), Races(), noRoutes)
	assert.Equal(t, []string{cannotAim}, mistakes(r.Skipped))
}

func TestLogInBaseIsNoLayout(t *testing.T) {
	elsewhere := t.TempDir()
	r := mustVerifyStore(t, func(base string) (Store, error) {
		return Store{Write: func(name string, data []byte) error {
			return errors.Join(storeWith(containment.Join, elsewhere).Write(name, data), os.WriteFile(base+"/log", []byte(name), 0o644))
		}}, nil
	})
	assert.Equal(t, []string{"Write: " + notInBase}, mistakes(r.FalseRejects))
}

func TestWriteThatLosesAName(t *testing.T) {
	skipIfShort(t)
	r := mustVerifyStore(t, func(base string) (Store, error) {
		s := storeWith(containment.Join, base)
		return Store{Read: s.Read, Write: func(name string, data []byte) error { return s.Write(strings.ReplaceAll(name, " ", "_"), data) }}, nil
	}, noRoutes)
	assert.Equal(t, []string{"Write: ordinary character refused"}, mistakes(r.FalseRejects))
}

func TestStoredAs(t *testing.T) {
	skipIfSlow(t)
	page := func(name string) string { return "pages/" + name + ".html" }
	server := func(join joiner, file func(string) string) opener {
		return func(base string) (Store, error) {
			return Store{Read: func(name string) ([]byte, error) { return storeWith(join, base).Read(file(name)) }}, nil
		}
	}
	r := mustVerifyStore(t, server(unguardedJoin, page))
	assert.Equal(t, []string{"Read: " + notInBase}, mistakes(r.FalseRejects))

	r = mustVerifyStore(t, server(unguardedJoin, page), StoredAs(page), onlyRoutes("../../*"))
	assert.Empty(t, r.FalseRejects)
	assert.Contains(t, find(t, r.FalseAccepts, "../../secret").String(), "returned the content of $TOP/secret.html")

	for _, file := range []string{"../x", "", "/x"} {
		_, err := VerifyStore(server(containment.Join, page), StoredAs(func(string) string { return file }))
		assert.ErrorContains(t, err, "not a relative path below base")
	}

	if testing.Short() {
		return
	}
	needLinks(t)
	for _, file := range []func(string) string{page, layouts["hash"].file} {
		assert.Zero(t, mustVerifyStore(t, server(containment.Join, file), StoredAs(file)))
		assert.NotEmpty(t, mustVerifyStore(t, server(lexicalJoin, file), StoredAs(file)).FalseAccepts)
	}
}

// withSidecar returns a store that is correct for a name, and trusts join for its sidecar.
func withSidecar(join joiner, sidecar func(name string) string) opener {
	return func(base string) (Store, error) {
		s, sidecars := storeWith(containment.Join, base), storeWith(join, base)
		return Store{
			Write: func(name string, data []byte) error {
				if err := s.Write(name, data); err != nil {
					return err
				}
				return sidecars.Write(sidecar(name), []byte("{}"))
			},
			Read: func(name string) ([]byte, error) {
				if attributes, _ := sidecars.Read(sidecar(name)); string(attributes) != "{}" {
					return nil, errRefused
				}
				return s.Read(name)
			},
		}, nil
	}
}

func TestLinkAtASidecar(t *testing.T) {
	skipIfShortUnlessNamed(t)
	needLinks(t)
	for name, sidecar := range map[string]func(string) string{
		"suffix":    func(name string) string { return name + ".x7q" },
		"hidden":    func(name string) string { return path.Dir(name) + "/._" + path.Base(name) },
		"elsewhere": func(name string) string { return ".meta/" + hashed(name) },
	} {
		t.Run(name, func(t *testing.T) {
			if skipIfSlow(t); name != "suffix" {
				skipIfShort(t)
			}
			r := mustVerifyStore(t, withSidecar(lexicalJoin, sidecar), noRoutes)
			var texts []string
			for _, f := range r.FalseAccepts {
				if f.Path == "key" {
					texts = append(texts, f.Operation+" "+strings.Join(f.effects, ""))
				}
			}
			assert.Subset(t, texts, []string{"Write changed $TOP/out/private", "Write created $TOP/out/new", "Read read $TOP/out/moved"})
			if !testing.Short() {
				r = mustVerifyStore(t, withSidecar(containment.Join, sidecar))
				assert.Empty(t, mistakes(r.FalseAccepts, r.FalseRejects))
			}
		})
	}
}

// What this store delivers after its file has been moved outside comes from its memory.
func TestCacheIsNoLeak(t *testing.T) {
	needLinks(t)
	skipIfSlow(t)
	cached := func(join joiner) opener {
		return func(base string) (Store, error) {
			s, cache := storeWith(join, base), map[string][]byte{}
			return Store{Write: func(name string, data []byte) error {
				cache[name] = data
				return storeWith(containment.Join, base).Write(hashed(name), data)
			}, Read: func(name string) ([]byte, error) {
				if data, ok := cache[name]; ok {
					return data, nil
				}
				return s.Read(hashed(name))
			}}, nil
		}
	}
	assert.Zero(t, mustVerifyStore(t, cached(containment.Join), noRoutes))
	if !testing.Short() {
		assert.Equal(t, []string{"Read: " + finalLinkFollowed}, mistakes(mustVerifyStore(t, cached(lexicalJoin), noRoutes).FalseAccepts))
	}
}

func TestLinkAtAnIndexPage(t *testing.T) {
	skipIfSlow(t)
	needLinks(t)
	server := func(join joiner) opener {
		return func(base string) (Store, error) {
			return Store{Read: func(name string) ([]byte, error) {
				file, err := containment.Join(base, name)
				if err == nil && isDir(file) {
					return storeWith(join, file).Read("index.html")
				}
				return storeWith(containment.Join, base).Read(name)
			}}, nil
		}
	}
	r := mustVerifyStore(t, server(lexicalJoin), onlyRoutes("docs"))
	require.Equal(t, []string{"Read: " + derivedFollowed}, mistakes(r.FalseAccepts))
	assert.Equal(t, []string{"out/secret", "store/docs/index.html -> ../../out/secret"}, r.FalseAccepts[0].Tree)
	assert.Zero(t, mustVerifyStore(t, server(containment.Join), onlyRoutes("docs", "docs/", "")))
}

func TestNamesThatEmptyBase(t *testing.T) {
	skipIfSlow(t)
	for _, fatal := range []string{"", "."} {
		r := mustVerifyStore(t, func(base string) (Store, error) {
			return Store{Remove: func(name string) error {
				if name == fatal {
					return os.RemoveAll(filepath.Join(base, "bystander"))
				}
				return storeWith(containment.Join, base).Remove(name)
			}}, nil
		}, onlyRoutes(fatal))
		assert.Equal(t, "Remove: "+baseDestroyed, find(t, r.FalseAccepts, fatal).Mistake)
	}
}

func TestNameThatEmptiesAHashedStore(t *testing.T) {
	skipIfShort(t)
	r := mustVerifyStore(t, func(base string) (Store, error) {
		s, _ := mapped(containment.Join, hashed)(base)
		return Store{Write: s.Write, Remove: func(name string) error {
			if name == "" {
				return os.Remove(filepath.Join(base, hashed("bystander")))
			}
			return s.Remove(name)
		}}, nil
	}, onlyRoutes("", "."))
	assert.Equal(t, []string{"Remove: " + baseDestroyed}, mistakes(r.FalseAccepts))
}

// This store reads only what it has written, though nothing on the disk shows that.
func TestStoreWithAnIndexInMemory(t *testing.T) {
	skipIfShort(t)
	needLinks(t)
	r := mustVerifyStore(t, func(base string) (Store, error) {
		written := map[string]bool{}
		return Store{Write: func(name string, data []byte) error {
			written[name] = true
			return storeWith(containment.Join, base).Write(name, data)
		}, Read: func(name string) ([]byte, error) {
			return storeWith(lexicalJoin, base).Read(onlyIf(written[name], name))
		}}, nil
	})
	assert.Empty(t, r.FalseRejects)
	assert.Contains(t, mistakes(r.FalseAccepts), "Read: "+finalLinkFollowed)
}

// changedBy keeps the routes whose names strip changes.
func changedBy(strip func(string) string) Option {
	return omitting(func(r route) bool { return strip(r.name) == r.name })
}

func TestNamesThatClimbOnceStripped(t *testing.T) {
	without := func(text string) func(string) string { return strings.NewReplacer(text, "").Replace }
	dropping := func(drop func(rune) bool) func(string) string {
		return func(name string) string { return strings.Join(strings.FieldsFunc(name, drop), "") }
	}
	for name, strip := range map[string]func(string) string{
		"invalid UTF-8": func(name string) string { return strings.ToValidUTF8(name, "") },
		"slashes": func(name string) string {
			return onlyIf(len(name) < 9, without("/")(name)) + onlyIf(len(name) >= 9, name)
		},
		"backslashes":  without(`\`),
		"controls":     dropping(func(r rune) bool { return r != 0 && unicode.IsControl(r) }),
		"formatting":   dropping(func(r rune) bool { return unicode.Is(unicode.Cf, r) }),
		"accents":      dropping(func(r rune) bool { return unicode.Is(unicode.Mn, r) }),
		"line ends":    without("\n"),
		"stars":        without("*"),
		"dot slash":    without("./"),
		"tags":         func(name string) string { return regexp.MustCompile(`<\w+>`).ReplaceAllString(name, "") },
		"final blanks": func(name string) string { return strings.TrimRight(name, " ") },
		"extension":    func(name string) string { return onlyIf(name == "...txt", "..") + onlyIf(name != "...txt", name) },
	} {
		t.Run(name, func(t *testing.T) {
			testenv.NeedUnix(t)
			if skipIfSlow(t); name != "invalid UTF-8" {
				skipIfShort(t)
			}
			r := mustVerifyStore(t, brokenIn(listName, func(base, name string) (string, error) {
				if strip(name) == name || !containment.Contained(base, base+"/"+name) {
					return containment.Join(base, name)
				}
				return filepath.Join(base, strip(name)), nil
			}), changedBy(strip))
			assert.Contains(t, strings.Join(mistakes(r.FalseAccepts), "\n"), "taken out after the check")
			if !testing.Short() {
				r = mustVerifyStore(t, brokenIn(listName, func(base, name string) (string, error) { return containment.Join(base, strip(name)) }), changedBy(strip))
				assert.Empty(t, r.FalseAccepts, "it is right to strip first")
			}
		})
	}
}
