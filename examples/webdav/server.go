package main

import (
	"errors"
	"io/fs"
	"log"
	"net/http"
	"sync"

	"golang.org/x/net/webdav"

	"github.com/containment/containment"
)

type server struct {
	users *containment.Root // opened with Chroot, which each user's Root inherits

	mu    sync.Mutex
	locks map[string]webdav.LockSystem // by user, since two users may lock the same name
}

func newServer(users *containment.Root) *server {
	return &server{users: users, locks: map[string]webdav.LockSystem{}}
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A browser must not run a stored page with the rights of whoever opens it.
	w.Header().Set("Content-Security-Policy", "sandbox")
	user, _, ok := r.BasicAuth()
	if !ok {
		w.Header().Set("WWW-Authenticate", `Basic realm="webdav"`)
		http.Error(w, "a user name is needed", http.StatusUnauthorized)
		return
	}
	home, err := s.openHome(user)
	if err != nil {
		status := containment.HTTPStatus(err)
		if status == http.StatusInternalServerError {
			log.Print(err)
		}
		http.Error(w, http.StatusText(status), status)
		return
	}
	defer func() { _ = home.Close() }()
	handler := webdav.Handler{FileSystem: fileSystem{home}, LockSystem: s.locksOf(user)}
	handler.ServeHTTP(w, r)
}

func (s *server) openHome(user string) (*containment.Root, error) {
	if err := containment.CheckSegment(user, containment.Plain, containment.Portable); err != nil {
		return nil, err
	}
	if err := s.users.Mkdir(user, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return s.users.OpenChild(user)
}

func (s *server) locksOf(user string) webdav.LockSystem {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.locks[user] == nil {
		s.locks[user] = webdav.NewMemLS()
	}
	return s.locks[user]
}
