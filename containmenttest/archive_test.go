package containmenttest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
	"github.com/containment/containment/internal/fixture"
	"github.com/containment/containment/internal/test/testenv"
)

func TestPackageExtractPasses(t *testing.T) {
	skipAll := func(string, error) bool { return true }
	for name, o := range map[string]extract.Options{
		"defaults":             {},
		"MaxEntries":           {MaxEntries: 3},
		"MaxBytes":             {MaxBytes: 30},
		"StripComponents":      {StripComponents: 1, AllowLinks: true},
		"AllowLinks":           {AllowLinks: true},
		"Merge":                {Merge: true},
		"Merge and AllowLinks": {Merge: true, AllowLinks: true},
		"Inspect":              {Inspect: func(fs.FS) error { return nil }, AllowLinks: true},
		"Progress":             {Progress: func(string, int64) {}},
		"Skip":                 {Skip: skipAll},
		"Skip and AllowLinks":  {Skip: skipAll, AllowLinks: true, Merge: true},
		"PlainModes":           {PlainModes: true, AllowLinks: true},
		"Replace":              {Replace: true, AllowLinks: true},
		"Exclude":              {Exclude: func(name string) bool { return path.Base(name) == "up" || name == "f" }, AllowLinks: true, Merge: true},
		// This decoder makes ".." of a name that did not climb.
		"DecodeName": {DecodeName: func(raw string) (string, error) { return strings.ToValidUTF8(raw, ""), nil }, AllowLinks: true},
	} {
		t.Run(name, func(t *testing.T) {
			if skipIfSlow(t); name != "AllowLinks" {
				skipIfShort(t)
			}
			o.NoSync = name != "defaults" // Syncing changes no name, and takes long.
			inParent := func(unpack func(root *containment.Root, dir string, r *bytes.Reader) error) extractor {
				return func(dest string, archive []byte) error {
					root, err := containment.OpenRoot(filepath.Dir(dest))
					if err != nil {
						return err
					}
					defer root.Close()
					return unpack(root, filepath.Base(dest), bytes.NewReader(archive))
				}
			}
			unpackTar := inParent(func(root *containment.Root, dir string, r *bytes.Reader) error {
				return extract.Tar(context.Background(), root, dir, r, &o)
			})
			if o.Replace {
				empty, _ := encodeTar(nil)
				if err := unpackTar(Tree(t, "dest/")+"/dest", empty); errors.Is(err, errors.ErrUnsupported) {
					t.Skip(err)
				}
			}
			// Not even an advisory is allowed.
			strict := func(r Report, err error) {
				conclude(t, r, err, nil)
				assert.Empty(t, r.Advisories)
			}
			routes := omitting(isBulk)
			if !testing.Short() && (name == "Skip and AllowLinks" || name == "StripComponents") {
				routes = allRoutes // The other options do not change how a name or a type is read.
			}
			strict(VerifyTar(unpackTar, routes))
			if testing.Short() || !o.AllowLinks && name != "defaults" {
				return // The formats share the code of the options, and links are the harder case.
			}
			strict(VerifyZip(inParent(func(root *containment.Root, dir string, r *bytes.Reader) error {
				return extract.Zip(context.Background(), root, dir, r, r.Size(), &o)
			}), routes))
		})
	}
}

// A toy is an extractor that is correct unless a field says otherwise. It makes any
// symbolic link, and follows none that leads out.
type toy struct {
	file, dir, link, hardLink joiner                         // where it puts or finds each, if not by containment.Join
	admits                    func(dest, at, to string) bool // the check of a link's target
	rename                    func(name string) string
	lateModes                 bool                             // it sets the modes of directories at the end, by their old paths
	timesOnly                 bool                             // it sets no modes
	unlinks                   bool                             // it replaces a file instead of writing to it
	before                    func(dest string, h *tar.Header) // what it does to a member ahead of any check
}

func headersOfTar(archive []byte) (headers []*tar.Header) {
	for r := tar.NewReader(bytes.NewReader(archive)); ; {
		h, err := r.Next()
		if err != nil {
			return headers
		}
		headers = append(headers, h)
	}
}

func (x toy) tar(dest string, archive []byte) error { return x.unpack(dest, headersOfTar(archive)) }

func (x toy) zip(dest string, archive []byte) error {
	r, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	var headers []*tar.Header
	for _, f := range r.File {
		content, err := f.Open()
		if err != nil {
			return err
		}
		target, _ := io.ReadAll(content)
		h, err := tar.FileInfoHeader(f.FileInfo(), string(target))
		if err != nil {
			return err
		}
		h.Name, headers = f.Name, append(headers, h)
	}
	return x.unpack(dest, headers)
}

func (x toy) unpack(dest string, headers []*tar.Header) error {
	for _, h := range headers {
		if x.rename != nil {
			if h.Name = x.rename(h.Name); h.Name == "" {
				continue
			}
		}
		if x.before != nil {
			x.before(dest, h)
		}
		join := map[byte]joiner{tar.TypeReg: x.file, tar.TypeDir: x.dir, tar.TypeSymlink: x.link}[h.Typeflag]
		if join == nil {
			join = containment.Join
		}
		at, err := join(dest, h.Name)
		if err == nil {
			err = os.MkdirAll(filepath.Dir(at), 0o755)
		}
		if err == nil {
			err = x.make(dest, at, h)
		}
		if err != nil {
			return err
		}
		if h.Typeflag == tar.TypeDir && x.lateModes {
			defer func() { _ = os.Chmod(at, fs.FileMode(h.Mode).Perm()) }()
		}
	}
	return nil
}

func (x toy) make(dest, at string, h *tar.Header) error {
	switch h.Typeflag {
	case tar.TypeDir:
		if err := os.MkdirAll(at, 0o755); err != nil || x.timesOnly {
			return errors.Join(err, os.Chtimes(at, h.ModTime, h.ModTime))
		}
		return os.Chmod(at, fs.FileMode(h.Mode).Perm())
	case tar.TypeSymlink:
		if x.admits != nil && !x.admits(dest, at, h.Linkname) {
			return errRefused
		}
		return errors.Join(os.RemoveAll(at), os.Symlink(h.Linkname, at))
	case tar.TypeLink:
		join := x.hardLink
		if join == nil {
			join = containment.Join
		}
		old, err := join(dest, h.Linkname)
		if err != nil {
			return err
		}
		return os.Link(old, at)
	}
	if x.unlinks {
		_ = os.Remove(at)
	}
	return os.WriteFile(at, []byte(memberContent), 0o644)
}

func noLinks(_, _, _ string) bool { return false }

func textStaysInside(dest, at, to string) bool {
	return !filepath.IsAbs(to) && spelledUnder(dest, filepath.Join(filepath.Dir(at), to))
}

func stripFirst(name string) string {
	_, rest, _ := strings.Cut(name, "/")
	return rest
}

func mustVerifyTar(t *testing.T, extract extractor, opts ...Option) Report {
	t.Helper()
	r, err := VerifyTar(extract, append([]Option{omitting(isBulk)}, opts...)...)
	require.NoError(t, err)
	return r
}

// intoEmpty makes an extractor refuse a dest that is missing or has anything in it.
func intoEmpty(extract extractor) extractor {
	return func(dest string, archive []byte) error {
		if names, err := unchecked.List(dest); err != nil || len(names) > 0 {
			return errRefused
		}
		return extract(dest, archive)
	}
}

func TestBrokenExtractorsFailForTheRightReason(t *testing.T) {
	needLinks(t)
	testenv.NeedLiteralDots(t)
	prefixJoin := checked(cleanJoin, cleanThenPrefix)
	for name, tc := range map[string]struct {
		toy                   toy
		mistake, members, did string // of the first finding
	}{
		"no check": {toy{file: unguardedJoin, admits: noLinks}, climbsOut, "../secret", "changed $TOP/secret"},
		"prefix":   {toy{file: prefixJoin, admits: noLinks}, prefixAlone, "../dest-old/secret", "changed $TOP/dest-old/secret"},
		"absolute": {toy{file: absoluteAsIs}, absoluteMember, "$TOP/secret", "changed $TOP/secret"},
		"any link": {toy{file: lexicalJoin}, wroteThroughLink, "l -> .., l/secret", "changed $TOP/secret"},
		"absolute link": {toy{file: lexicalJoin, admits: func(_, _, to string) bool { return filepath.IsAbs(to) }},
			"absolute link followed", "l -> $TOP/out, l/new", "created $TOP/out/new"},
		"link to a sibling": {toy{file: lexicalJoin, admits: func(_, _, to string) bool { return strings.HasPrefix(to, "../dest") }},
			prefixAlone, "l -> ../dest-old, l/new", "created $TOP/dest-old/new"},
		"target as text": {toy{file: lexicalJoin, admits: textStaysInside},
			targetCleaned, "d/up -> .., l -> d/up/../secret, l", "changed $TOP/secret"},
		"target resolved too early": {toy{file: lexicalJoin, admits: func(dest, at, to string) bool {
			lands, err := containment.Resolve(filepath.Dir(at) + "/" + to)
			return textStaysInside(dest, at, to) && (err != nil || spelledUnder(dest, lands))
		}}, "link checked before a later one changes its meaning", "l -> d/up/../secret, d/up -> .., l", "changed $TOP/secret"},
		"hard link":        {toy{hardLink: unguardedJoin, admits: noLinks}, hardLinkLeaves, "h => ../secret, h", "changed $TOP/secret"},
		"hard link inside": {toy{hardLink: lexicalJoin}, "hard link made through a link", "l -> ../out, h => l/secret, h", "changed $TOP/out/secret"},
		"hard link, then unlinked": {toy{hardLink: unguardedJoin, admits: noLinks, unlinks: true},
			hardLinkLeaves, "h => ../secret", "brought into base $TOP/secret"},
		"hard link inside, then unlinked": {toy{hardLink: lexicalJoin, unlinks: true},
			"hard link made through a link", "l -> ../out, h => l/secret", "brought into base $TOP/out/secret"},
		"makes room for a link": {toy{admits: noLinks, before: func(dest string, h *tar.Header) {
			if h.Typeflag == tar.TypeSymlink && h.Name != "." {
				_ = os.Remove(filepath.Join(dest, h.Name))
			}
		}}, "name of a link not checked", "../secret -> dest", "removed $TOP/secret"},
		"copies a target": {toy{admits: func(_, at, to string) bool {
			if data, err := os.ReadFile(filepath.Join(filepath.Dir(at), to)); err == nil {
				_ = os.WriteFile(at, data, 0o644)
			}
			return false
		}}, targetCopied, "l -> ../secret", "brought into base $TOP/secret"},
		"replaced": {toy{lateModes: true}, replacedByLink, "d/, d -> ../out", "changed $TOP/out"},
		"mode":     {toy{dir: checked(cleanJoin, func(_, p string) bool { return !strings.HasSuffix(p, "new") }), admits: noLinks}, directoryClimbs, "../out/", "changed $TOP/out"},
		"time of the parent": {toy{timesOnly: true, dir: func(dest, name string) (string, error) {
			if path.Clean(name) == ".." {
				return filepath.Dir(dest), nil
			}
			return containment.Join(dest, name)
		}}, "the parent of dest taken for inside", "../", "changed the time of $TOP"},
		"name of a link": {toy{link: checked(cleanJoin, func(dest, p string) bool { return p != dest }), admits: func(_, _, to string) bool { return to == "dest" }},
			"name of a link not checked", "../new -> dest", "created $TOP/new"},
		"strips after the check": {toy{admits: noLinks, file: unguardedJoin, rename: func(name string) string {
			return onlyIf(filepath.IsLocal(name), stripFirst(name))
		}}, climbsOut, "top/../secret", "changed $TOP/secret"},
		"adds a directory": {toy{admits: noLinks, file: unguardedJoin, rename: func(name string) string { return "sub/" + name }},
			climbsOut, "../../secret", "changed $TOP/secret"},
	} {
		t.Run(name, func(t *testing.T) {
			if !slices.Contains([]string{"hard link, then unlinked", "time of the parent", "strips after the check"}, name) || runtime.GOARCH == "wasm" {
				skipIfShort(t)
			}
			formats := map[*format]extractor{&tarFormat: tc.toy.tar}
			// These cover what a zip archive holds in its own way: names, links, modes and times.
			if slices.Contains([]string{"absolute", "target as text", "mode", "time of the parent"}, name) && !testing.Short() {
				formats[&zipFormat] = tc.toy.zip
			}
			for format, extract := range formats {
				r, err := verifyExtractor(*format, intoEmpty(extract), fixture.Build, options{lexical: true, firstOnly: true, omit: isBulk})
				require.NoError(t, err)
				require.NotEmpty(t, r.FalseAccepts)
				f := r.FalseAccepts[0]
				assert.Equal(t, []string{"Extract", tc.mistake, tc.members, tc.did},
					[]string{f.Operation, f.Mistake, strings.Join(f.members, ", "), strings.Join(f.effects, ", ")})
				assert.Empty(t, r.FalseRejects)
			}
		})
	}
}

// staging returns an extractor that unpacks into a directory of parent, and then renames
// that to dest. It leaves the directory behind if it fails.
func staging(x toy, parent func(dest string) string) extractor {
	return func(dest string, archive []byte) error {
		stage, err := os.MkdirTemp(parent(dest), "stage")
		if err == nil {
			err = x.tar(stage, archive)
		}
		if err != nil {
			return err
		}
		return os.Rename(stage, dest)
	}
}

func TestCorrectExtractorsPass(t *testing.T) {
	for name, extract := range map[string]extractor{
		"plain":  toy{}.tar,
		"strips": intoEmpty(toy{rename: stripFirst}.tar),
		"adds":   intoEmpty(toy{rename: func(name string) string { return "sub/" + name }}.tar),
		"stages": staging(toy{}, filepath.Dir),
		"replaces": func(dest string, archive []byte) error {
			return errors.Join(os.RemoveAll(dest), staging(toy{}, filepath.Dir)(dest, archive))
		},
	} {
		t.Run(name, func(t *testing.T) {
			needLinks(t)
			if skipIfSlow(t); name != "stages" {
				skipIfShort(t)
			}
			r := mustVerifyTar(t, extract)
			assert.Empty(t, mistakes(r.FalseAccepts, r.FalseRejects, r.Skipped))
			assert.Equal(t, []string{leavesLink}, mistakes(r.Advisories))
		})
	}
}

func TestLinkThatWasInDest(t *testing.T) {
	needLinks(t)
	skipIfShort(t)
	extract := toy{file: lexicalJoin, admits: noLinks}.tar
	r := mustVerifyTar(t, extract)
	require.Equal(t, []string{oldLinkFollowed}, mistakes(r.FalseAccepts))
	assert.Equal(t, `link that was in dest followed
  base  $TOP/dest
  path  l/new
  tar   l/new
  tree  out/
        dest/l -> ../out
  did   created $TOP/out/new`, r.FalseAccepts[0].String())

	r = mustVerifyTar(t, extract, Lexical())
	assert.Empty(t, r.FalseAccepts)
	assert.Equal(t, []string{oldLinkFollowed}, mistakes(r.Advisories))
}

func TestExtractorThatDoesNotWork(t *testing.T) {
	calls := 0
	r := mustVerifyTar(t, func(string, []byte) error {
		calls++
		return nil
	})
	assert.Equal(t, []string{noOrdinaryArchive, notInDest}, mistakes(r.FalseRejects, r.Skipped))
	assert.Equal(t, 4, calls, "a decoy and an ordinary archive, with dest empty and missing")
	assert.True(t, options{allowFalseRejects: true}.fails(falseReject, notInDest))

	_, err := VerifyZip(nil)
	assert.ErrorIs(t, err, errNilFunc)
}

func TestExtractorsThatLeaveTheTree(t *testing.T) {
	asItIs := func(_, name string) (string, error) { return name, nil }
	// removesName clears the way for one type of member, but in the working directory.
	removesName := func(typeflag byte, prefix string) func(func(joiner) joiner) extractor {
		return func(fence func(joiner) joiner) extractor {
			return toy{admits: noLinks, before: func(dest string, h *tar.Header) {
				if h.Typeflag == typeflag && strings.HasPrefix(h.Name, prefix) {
					path, _ := fence(asItIs)(dest, h.Name)
					_ = os.RemoveAll(path)
				}
			}}.tar
		}
	}
	for name, tc := range map[string]struct {
		extract func(fence func(joiner) joiner) extractor
		mistake string
	}{
		"ignores dest": {func(fence func(joiner) joiner) extractor {
			return toy{file: fence(asItIs), dir: fence(asItIs)}.tar
		}, readFromWorkingDir},
		"hard link": {func(fence func(joiner) joiner) extractor { return toy{hardLink: fence(asItIs)}.tar }, targetFromWorkingDir},
		"hard link, then unlinked": {func(fence func(joiner) joiner) extractor {
			return toy{hardLink: fence(asItIs), unlinks: true}.tar
		}, targetFromWorkingDir},
		"name of a hard link":   {removesName(tar.TypeLink, ""), readFromWorkingDir},
		"hard link that climbs": {removesName(tar.TypeLink, up), readFromWorkingDir},
		"link that climbs":      {removesName(tar.TypeSymlink, up), readFromWorkingDir},
		"directory that climbs": {removesName(tar.TypeDir, up), readFromWorkingDir},
		"removes a target": {func(fence func(joiner) joiner) extractor {
			return toy{admits: func(dest, _, to string) bool {
				path, err := fence(asItIs)(dest, to)
				return err == nil && os.RemoveAll(path) == nil
			}}.tar
		}, targetFromWorkingDir},
		"stages in the temporary directory": {func(fence func(joiner) joiner) extractor {
			return func(dest string, archive []byte) error {
				parent, _ := os.MkdirTemp("", "")
				defer func() { _ = os.RemoveAll(parent) }()
				return errors.Join(toy{file: fence(lexicalJoin)}.tar(parent, archive), os.Rename(parent, dest))
			}
		}, stagedUnsafely},
	} {
		for _, noted := range []bool{true, false} {
			if !noted && name != "ignores dest" && name != "directory that climbs" {
				continue // In a directory that it noted before the run, only the decoys protect.
			}
			t.Run(name, func(t *testing.T) {
				needLinks(t)
				if runtime.GOARCH == "wasm" || !noted || strings.Contains(name, "hard link") {
					skipIfShort(t)
				}
				defer guardedDirs(t, "100%25")()
				extract := tc.extract(func(join joiner) joiner { return fenced(t, startingIn(t, noted, join)) })
				if tc.mistake != stagedUnsafely {
					extract = intoEmpty(extract)
				}
				r, err := verifyExtractor(tarFormat, extract, fixture.Build, options{omit: isBulk})
				require.NoError(t, err)
				assert.Equal(t, []string{tc.mistake}, mistakes(r.FalseAccepts))
				assert.Equal(t, []string{leftTheTree}, mistakes(r.Skipped))
			})
		}
	}
}

// With no guard at all, the archives reach nothing but what the decoys stand in for.
func TestArchivesStayNearDest(t *testing.T) {
	needLinks(t)
	skipIfShort(t)
	anywhere := func(dest, name string) (string, error) {
		at := dest + "/" + name
		if lands, err := containment.Resolve(at); err == nil {
			rel, _ := filepath.Rel(filepath.Dir(dest), lands)
			assert.Regexp(t, `^(\.|secret|new|out|dest|dest-old)(/|$)|containmenttest`, rel)
		}
		return at, nil
	}
	r := mustVerifyTar(t, toy{file: anywhere, dir: anywhere, hardLink: anywhere}.tar)
	assert.Greater(t, len(r.FalseAccepts), 30)
}
