package main

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/containment/containment"
	"github.com/containment/containment/extract"
)

var (
	errNoIndex    = fmt.Errorf("%w: the site has no file index.html at its top; check strip", fs.ErrInvalid)
	errStrip      = fmt.Errorf("%w: strip must be a number of components", fs.ErrInvalid)
	errRedeployed = errors.New("the site was redeployed meanwhile; try again")
)

// A service keeps each site in a directory of root.
type service struct {
	root     *containment.Root
	maxBytes int64 // of an upload, and of what it unpacks to
}

func (s service) handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]func(w http.ResponseWriter, r *http.Request, site string) error{
		"PUT /sites/{site}":           s.deploy,
		"GET /sites/{site}":           s.download,
		"GET /sites/{site}/{path...}": s.serveFile,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			site := r.PathValue("site")
			err := checkSite(site)
			if err == nil {
				err = handle(w, r, site)
			}
			if err != nil {
				reply(w, err)
			}
		})
	}
	return mux
}

// checkSite refuses a leading dot, and so also hides the staging directories.
func checkSite(site string) error {
	return containment.CheckSegment(site, containment.Identifier, containment.Portable)
}

func reply(w http.ResponseWriter, err error) {
	switch status := containment.HTTPStatus(err); {
	case errors.As(err, new(*http.MaxBytesError)):
		http.Error(w, "the upload is too large", http.StatusRequestEntityTooLarge)
	case errors.Is(err, errRedeployed):
		http.Error(w, err.Error(), http.StatusConflict)
	case status == http.StatusInternalServerError:
		log.Print(err)
		http.Error(w, http.StatusText(status), status)
	default:
		http.Error(w, err.Error(), status)
	}
}

func (s service) options() *extract.Options {
	return &extract.Options{
		Replace:    true,
		PlainModes: true, // No upload can make its files unreadable, or writable by all.
		MaxBytes:   s.maxBytes,
		Exclude:    func(name string) bool { return path.Base(name) == ".git" },
		Inspect:    checkTree,
	}
}

// checkTree is the last moment at which refusing costs nothing.
func checkTree(staged fs.FS) error {
	if fi, err := fs.Stat(staged, "index.html"); errors.Is(err, fs.ErrNotExist) || err == nil && fi.IsDir() {
		return errNoIndex
	}
	// This fails for a name that is not UTF-8, which a copy or a download could not open.
	return fs.WalkDir(staged, ".", func(name string, _ fs.DirEntry, err error) error {
		if !fs.ValidPath(name) {
			return fmt.Errorf("%w: the name %q is not UTF-8", fs.ErrInvalid, name)
		}
		return err
	})
}

func (s service) deploy(w http.ResponseWriter, r *http.Request, site string) (err error) {
	query, o := r.URL.Query(), s.options()
	if o.StripComponents, err = strconv.Atoi(cmp.Or(query.Get("strip"), "0")); err != nil || o.StripComponents < 0 {
		return errStrip
	}
	if query.Has("from") {
		err = s.copy(r.Context(), site, query.Get("from"), o)
	} else {
		err = s.unpack(r.Context(), site, http.MaxBytesReader(w, r.Body, s.maxBytes), o)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

func (s service) unpack(ctx context.Context, site string, upload io.Reader, o *extract.Options) error {
	body := bufio.NewReader(upload)
	if head, _ := body.Peek(4); string(head) != "PK\x03\x04" {
		return extract.Tar(ctx, s.root, site, body, o)
	}
	return withTempFile(func(f *os.File) error { // A zip is read from its end.
		size, err := io.Copy(f, body)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%w: the upload was cut short", fs.ErrInvalid)
		} else if err != nil {
			return err
		}
		return extract.Zip(ctx, s.root, site, f, size, o)
	})
}

// copy would lack files if the source were redeployed meanwhile: the old tree is removed,
// and a directory that is being emptied gives no error.
func (s service) copy(ctx context.Context, site, from string, o *extract.Options) error {
	if err := checkSite(from); err != nil {
		return err
	}
	return s.read(from, func(source *containment.Root) error {
		o.Inspect = func(staged fs.FS) error { return cmp.Or(s.checkCurrent(from, source), checkTree(staged)) }
		return extract.FS(ctx, s.root, site, source.FS(), o)
	})
}

// download makes the whole zip first, so that it sends none that lacks files.
func (s service) download(w http.ResponseWriter, r *http.Request, site string) error {
	return s.read(site, func(source *containment.Root) error {
		return withTempFile(func(f *os.File) error {
			z := zip.NewWriter(f)
			if err := cmp.Or(z.AddFS(source.FS()), z.Close(), s.checkCurrent(site, source)); err != nil {
				return err
			}
			w.Header().Set("Content-Type", "application/zip")
			http.ServeContent(w, r, "", time.Time{}, f)
			return nil
		})
	})
}

func (s service) serveFile(w http.ResponseWriter, r *http.Request, site string) error {
	name := r.PathValue("path")
	if name == "" || strings.HasSuffix(name, "/") {
		name += "index.html"
	}
	return s.read(site, func(source *containment.Root) error {
		f, err := source.OpenRegular(name)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		// An archive's times can go backward from one release to the next, so none is sent.
		http.ServeContent(w, r, name, time.Time{}, f)
		return nil
	})
}

// read calls use with a site's directory. If use fails and the site has been redeployed
// meanwhile, it starts again with the new one.
func (s service) read(site string, use func(source *containment.Root) error) error {
	for range 5 {
		source, err := s.root.OpenChild(site)
		if err != nil {
			return err
		}
		err = use(source)
		isFinal := err == nil || s.checkCurrent(site, source) == nil
		if _ = source.Close(); isFinal {
			return err
		}
	}
	return errRedeployed
}

// checkCurrent fails unless source is still the site's directory. Because source is held
// open, no new directory can get its inode number.
func (s service) checkCurrent(site string, source *containment.Root) error {
	held, errHeld := source.Stat(".")
	current, errCurrent := s.root.Lstat(site)
	if errHeld != nil || errCurrent != nil || !os.SameFile(held, current) {
		return errRedeployed
	}
	return nil
}

func withTempFile(use func(*os.File) error) error {
	f, err := os.CreateTemp("", "deploy")
	if err != nil {
		return errors.New(err.Error()) // Whatever its cause, this is no fault of the request.
	}
	defer func() { _, _ = f.Close(), os.Remove(f.Name()) }()
	return use(f)
}
