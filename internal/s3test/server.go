// Package s3test runs an S3 server on loopback, for tests.
package s3test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Bucket is the server's one bucket, and AccessKey the key that it wants requests to be signed with.
const (
	Bucket    = "backups"
	AccessKey = "test-key"
)

// A Fault sees each request first, and reports whether it has dealt with it.
type Fault func(http.ResponseWriter, *http.Request) bool

// A Server gives listings two names at a time, so that every client has to turn pages.
type Server struct {
	URL   string
	Parts atomic.Int64 // that were uploaded
	Pages atomic.Int64 // of listings, after their first

	t       testing.TB
	objects *s3mem.Backend
	mu      sync.Mutex
	fault   Fault
}

// Start runs a server until the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t, objects: s3mem.New()}
	if err := s.objects.CreateBucket(Bucket); err != nil {
		t.Fatal(err)
	}
	s3 := gofakes3.New(s.objects).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		fault := s.fault
		s.mu.Unlock()
		switch {
		case !strings.Contains(r.Header.Get("Authorization"), "Credential="+AccessKey+"/"):
			Refuse(w, r)
		case fault == nil || !fault(w, r):
			s.observe(r)
			s3.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.URL = server.URL
	return s
}

func (s *Server) observe(r *http.Request) {
	query := r.URL.Query()
	if query.Has("partNumber") {
		s.Parts.Add(1)
	}
	if query.Has("continuation-token") {
		s.Pages.Add(1)
	}
	if query.Has("list-type") {
		query.Set("max-keys", "2")
		r.URL.RawQuery = query.Encode()
	}
}

// Refuse is the Fault of a server that denies access.
func Refuse(w http.ResponseWriter, _ *http.Request) bool {
	http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied.</Message></Error>", http.StatusForbidden)
	return true
}

// SetFault replaces the fault; nil removes it.
func (s *Server) SetFault(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Variables give a client its credentials, and hide all that this machine's user may have.
func (s *Server) Variables() map[string]string {
	none := filepath.Join(s.t.TempDir(), "none")
	return map[string]string{
		"AWS_ACCESS_KEY_ID": AccessKey, "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
		"AWS_ACCESS_KEY": "", "AWS_SECRET_KEY": "", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "", "AWS_REGION": "", "AWS_DEFAULT_REGION": "",
		"MINIO_ROOT_USER": "", "MINIO_ROOT_PASSWORD": "", "MINIO_ACCESS_KEY": "", "MINIO_SECRET_KEY": "",
	}
}

// Env is Variables as NAME=value, with this server as the endpoint.
func (s *Server) Env() []string {
	env, variables := []string{"TALLY_BACKUP_ENDPOINT=" + s.URL}, s.Variables()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env
}

// Keys lists the bucket, in order.
func (s *Server) Keys() (keys []string) {
	s.t.Helper()
	list, err := s.objects.ListBucket(Bucket, nil, gofakes3.ListBucketPage{})
	if err != nil {
		s.t.Fatal(err)
	}
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

// Put stores an object.
func (s *Server) Put(key, content string) {
	s.t.Helper()
	if _, err := s.objects.PutObject(Bucket, key, map[string]string{"Last-Modified": time.Now().UTC().Format(http.TimeFormat)}, strings.NewReader(content), int64(len(content)), nil); err != nil {
		s.t.Fatal(err)
	}
}
