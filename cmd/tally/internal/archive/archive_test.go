package archive

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"tally/cluster"
	"tally/internal/s3test"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startS3(t *testing.T) (*s3test.Server, *Bucket) {
	server := s3test.Start(t)
	for name, value := range server.Variables() {
		t.Setenv(name, value)
	}
	bucket, err := S3{Endpoint: server.URL}.Bucket("s3://" + s3test.Bucket + "/some/prefix/")
	must(t, err)
	return server, bucket
}

func writing(content []byte, then error) func(io.Writer) error {
	return func(w io.Writer) error {
		if _, err := w.Write(content); err != nil {
			return err
		}
		return then
	}
}

func expectNames(t *testing.T, store cluster.BackupStore, prefix string, want ...string) {
	t.Helper()
	if got, err := store.List(t.Context(), prefix); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s holds %q, %v; want %q", store.Place(prefix), got, err, want)
	}
}

func TestAStoreHoldsABackupWholeOrNotAtAll(t *testing.T) {
	server, bucket := startS3(t)
	for _, store := range []cluster.BackupStore{bucket, Folder(filepath.Join(t.TempDir(), "not", "yet"))} {
		expectNames(t, store, "a")
		for _, failure := range []error{errors.New("the ledger failed"), io.EOF, io.ErrUnexpectedEOF} {
			if err := store.Put(t.Context(), "a0", 0, writing([]byte("half"), failure)); !errors.Is(err, failure) {
				t.Errorf("%v became %v", failure, err)
			}
		}
		for _, name := range []string{"a1", "a2", "a3", "a4", "a5", "b1"} {
			must(t, store.Put(t.Context(), name, 0, writing([]byte(name), nil)))
		}
		for range 2 {
			must(t, store.Remove(t.Context(), "a2"))
		}
		expectNames(t, store, "a", "a1", "a3", "a4", "a5")
	}
	if server.Pages.Load() == 0 {
		t.Error("no listing had a second page")
	}
}

func TestALargeBackupGoesUpInPartsAndComesBack(t *testing.T) {
	server, bucket := startS3(t)
	content := bytes.Repeat([]byte("0123456789"), minPartBytes/9)
	server.SetFault(func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Get("partNumber") == "2" && s3test.Refuse(w, r)
	})
	if err := bucket.Put(t.Context(), "big", 0, writing(content, nil)); err == nil || len(server.Keys()) > 0 {
		t.Fatalf("with a part refused: %v, %q", err, server.Keys())
	}
	server.SetFault(nil)
	must(t, bucket.Put(t.Context(), "big", 0, writing(content, nil)))
	body, size, err := S3{Endpoint: server.URL}.Open(t.Context(), bucket.Place("big"))
	must(t, err)
	defer body.Close()
	if got, err := io.ReadAll(body); err != nil || !bytes.Equal(got, content) || size != int64(len(content)) || server.Parts.Load() != 3 {
		t.Errorf("%d of %d bytes came back, %v; %d parts went up in all", len(got), size, err, server.Parts.Load())
	}
	if huge := int64(4 << 40); partBytes(huge)*maxParts < uint64(huge) {
		t.Error("4 TiB don't fit into the parts")
	}
}

func TestOnlyTheUnwantedLeftoversAreRemoved(t *testing.T) {
	isOld := func(name string) bool { return name == "a1.tally" }
	_, bucket := startS3(t)
	must(t, bucket.RemoveUnfinished(t.Context(), "a", isOld))
	for _, name := range []string{"a1.tally", "a2.tally"} {
		_, err := minio.Core{Client: bucket.client}.NewMultipartUpload(t.Context(), bucket.name, bucket.prefix+name, minio.PutObjectOptions{})
		must(t, err)
	}
	must(t, bucket.RemoveUnfinished(t.Context(), "a", isOld))
	var left []string
	for upload := range bucket.client.ListIncompleteUploads(t.Context(), bucket.name, "", true) {
		left = append(left, upload.Key)
	}
	if !slices.Equal(left, []string{"some/prefix/a2.tally"}) {
		t.Errorf("these uploads are left: %q", left)
	}

	folder := Folder(t.TempDir())
	must(t, os.WriteFile(folder.Place(".a1.tally"), nil, 0o600))
	for name, survives := range map[string]bool{"a1.tally": false, "a2.tally": true} {
		err := folder.Put(t.Context(), name, 0, func(io.Writer) error { return folder.RemoveUnfinished(t.Context(), "a", isOld) })
		if (err == nil) != survives {
			t.Errorf("the draft of %s: %v", name, err)
		}
	}
	expectNames(t, folder, "", ".a1.tally", "a2.tally")
}

func TestCredentialsComeFromVariablesOrFilesAndNotFromTheCloud(t *testing.T) {
	_, bucket := startS3(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	for _, flag := range []bool{false, true} {
		asks := slices.ContainsFunc(S3{CloudCredentials: flag}.providers(), func(p credentials.Provider) bool { _, is := p.(*credentials.IAM); return is })
		if asks != flag {
			t.Fatalf("with the flag %v, the metadata service is a provider: %v", flag, asks)
		}
	}
	if _, err := bucket.List(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "AWS_ACCESS_KEY_ID") {
		t.Errorf("without credentials: %v", err)
	}
	profile := "[default]\naws_access_key_id = " + s3test.AccessKey + "\naws_secret_access_key = x\n"
	must(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte(profile), 0o600))
	expectNames(t, bucket, "")
}

func TestMalformedAddressesAreRefusedWithoutBeingRepeated(t *testing.T) {
	const endpoint = "http://127.0.0.1:1"
	for _, c := range [][2]string{
		{"s3://", endpoint}, {"s3:///hush", endpoint}, {"s3://key:hush@bucket/x", endpoint}, {"s3://hush:9000/bucket", endpoint},
		{"s3://bucket", "ftp://127.0.0.1"}, {"s3://bucket", "http://key:hush@127.0.0.1"}, {"s3://bucket", endpoint + "/hush"}, {"s3://bucket", "http://"},
	} {
		if _, err := (S3{Endpoint: c[1]}).Bucket(c[0]); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: %v", c, err)
		}
	}
}
