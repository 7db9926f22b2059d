package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/containment/containment"
)

const (
	maxInMemory  = 8 << 20 // Package multipart keeps the rest of a form in temporary files.
	maxNamesakes = 100     // how many files of one name a directory takes
)

var errBadForm = errors.New("the request is not a multipart form with a file in it")

// upload stores each file of a form in the directory dir. It reads the whole form first,
// so one that is malformed or too large stores nothing.
func upload(w http.ResponseWriter, r *http.Request, tenant *containment.Root, dir string) error {
	var diskErr *fs.PathError
	if err := r.ParseMultipartForm(maxInMemory); errors.As(err, &diskErr) {
		return fmt.Errorf("keeping a form in a temporary file: %s", diskErr.Error()) // Unwrapped, it is a 500.
	} else if err != nil || len(r.MultipartForm.File) == 0 {
		return errors.Join(errBadForm, err)
	}
	var stored []string
	for _, field := range slices.Sorted(maps.Keys(r.MultipartForm.File)) {
		for _, file := range r.MultipartForm.File[field] {
			name, err := storeUpload(tenant, dir, file)
			if err != nil {
				return err
			}
			stored = append(stored, name)
		}
	}
	return sendNames(w, http.StatusCreated, stored)
}

// storeUpload stores a file as "name", or else as "2-name", "3-name" and so on. PutNew
// decides whether a name is free, so two uploads at once cannot take the same one.
func storeUpload(tenant *containment.Root, dir string, file *multipart.FileHeader) (name string, err error) {
	content, err := file.Open()
	if err != nil {
		return "", err
	}
	defer func() { _ = content.Close() }()
	safe := containment.SanitizeSegment(file.Filename)
	name = safe
	for n := 2; ; n++ {
		err := putNew(tenant, dir+"/"+name, io.NewSectionReader(content, 0, file.Size))
		if !errors.Is(err, fs.ErrExist) || n > maxNamesakes {
			return name, err
		}
		name = containment.SanitizeSegment(fmt.Sprintf("%d-%s", n, safe)) // The number may make it too long.
	}
}

// putNew makes the parents only once they turn out to be missing. MkdirParents follows a
// final link and may refuse it, where for PutNew the name is simply taken.
func putNew(tenant *containment.Root, name string, content io.Reader) error {
	if err := tenant.PutNew(name, content, 0o640); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := tenant.MkdirParents(name, 0o750); err != nil {
		return err
	}
	return tenant.PutNew(name, content, 0o640) // The first call has read nothing.
}
