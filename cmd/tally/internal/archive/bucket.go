package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

// An upload holds one part in memory at a time, and S3 takes only so many parts.
const (
	minPartBytes = 16 << 20
	maxPartBytes = 5 << 30
	maxParts     = 10_000
)

// A Bucket is a prefix in an S3 bucket, as a place for backups.
type Bucket struct {
	client       *minio.Client
	name, prefix string // the prefix is empty or ends with a slash
}

// Bucket returns the place that s3://bucket/prefix names. It sends nothing.
func (s S3) Bucket(address string) (*Bucket, error) {
	client, name, prefix, err := s.connect(address)
	if prefix = strings.Trim(prefix, "/"); prefix != "" {
		prefix += "/"
	}
	return &Bucket{client, name, prefix}, err
}

// Open reads the object that s3://bucket/key names, and gives its size.
func (s S3) Open(ctx context.Context, address string) (io.ReadCloser, int64, error) {
	client, bucket, key, err := s.connect(address)
	if err != nil {
		return nil, 0, err
	}
	if key == "" || strings.HasSuffix(key, "/") {
		return nil, 0, errors.New("the address names a folder; add the name of a backup")
	}
	body, object, _, err := minio.Core{Client: client}.GetObject(ctx, bucket, key, minio.GetObjectOptions{})
	return body, object.Size, explain(err)
}

// Place gives the address of a backup.
func (b *Bucket) Place(name string) string { return s3Scheme + b.name + "/" + b.prefix + name }

// Put uploads in parts, each with its MD5. S3 shows the object only once the last has arrived.
func (b *Bucket) Put(ctx context.Context, name string, sizeHint int64, write func(io.Writer) error) error {
	source, sink := io.Pipe()
	var writer errgroup.Group
	writer.Go(func() error {
		if err := write(sink); err != nil {
			// The library would take a bare io.EOF or io.ErrUnexpectedEOF for the end, and complete the upload.
			return sink.CloseWithError(fmt.Errorf("%w", err))
		}
		return sink.Close()
	})
	_, err := b.client.PutObject(ctx, b.name, b.prefix+name, source, -1, minio.PutObjectOptions{
		PartSize: partBytes(sizeHint), ContentType: "application/octet-stream", SendContentMd5: true, DisableContentSha256: true,
	})
	_ = source.Close()
	return errors.Join(explain(err), writer.Wait())
}

func partBytes(sizeHint int64) uint64 {
	return uint64(min(max(sizeHint/maxParts+1, minPartBytes), maxPartBytes))
}

// List returns the objects whose names start with prefix, over as many pages as that takes.
func (b *Bucket) List(ctx context.Context, prefix string) (names []string, err error) {
	for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix, Recursive: true}) {
		if object.Err != nil {
			return nil, explain(object.Err)
		}
		names = append(names, strings.TrimPrefix(object.Key, b.prefix))
	}
	return names, ctx.Err()
}

// Remove deletes an object if it is there.
func (b *Bucket) Remove(ctx context.Context, name string) error {
	return explain(b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{}))
}

// RemoveUnfinished aborts uploads, whose parts S3 would keep and charge for.
func (b *Bucket) RemoveUnfinished(ctx context.Context, prefix string, unwanted func(name string) bool) (err error) {
	for upload := range b.client.ListIncompleteUploads(ctx, b.name, b.prefix+prefix, true) {
		failure := upload.Err
		if failure == nil && unwanted(strings.TrimPrefix(upload.Key, b.prefix)) {
			failure = minio.Core{Client: b.client}.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID)
		}
		if minio.ToErrorResponse(failure).Code != minio.NoSuchUpload {
			err = errors.Join(err, explain(failure))
		}
	}
	return err
}
