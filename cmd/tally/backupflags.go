package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"tally/cluster"
	"tally/cmd/tally/internal/archive"
)

// s3Flags say how to reach the service behind an s3:// address.
type s3Flags struct {
	BackupEndpoint         string `group:"Backups" placeholder:"URL" help:"The server for s3:// addresses (Amazon's)."`
	BackupCloudCredentials bool   `group:"Backups" help:"Ask the cloud's metadata service for S3 credentials, if no variable or file has them."`
}

func (f s3Flags) s3() archive.S3 {
	return archive.S3{Endpoint: f.BackupEndpoint, CloudCredentials: f.BackupCloudCredentials}
}

// backupFlags are those of a node's automatic backups.
type backupFlags struct {
	BackupTo    string        `group:"Backups" placeholder:"PLACE" help:"Take backups into this directory, or s3://BUCKET/PREFIX."`
	BackupEvery time.Duration `group:"Backups" default:"24h" help:"The cluster takes one backup in each such interval."`
	BackupKeep  int           `group:"Backups" default:"7" help:"How many of this cluster's backups to keep; 0 for all."`
	s3Flags
}

// backupPlan touches no store: one that is down must not keep a node from starting.
func (f backupFlags) backupPlan(dataDir string) (plan cluster.BackupPlan, err error) {
	plan = cluster.BackupPlan{Every: f.BackupEvery, Keep: f.BackupKeep}
	switch {
	case f.BackupTo == "":
	case archive.IsS3(f.BackupTo):
		plan.Store, err = f.s3().Bucket(f.BackupTo)
	case strings.Contains(f.BackupTo, ":/"):
		err = errors.New("--backup-to takes a directory or s3://BUCKET/PREFIX; a server's URL goes in --backup-endpoint")
	default:
		plan.Store, err = backupFolder(f.BackupTo, dataDir)
	}
	return plan, err
}

func backupFolder(path, dataDir string) (archive.Folder, error) {
	folder, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	data, err := filepath.Abs(dataDir)
	if inner, _ := filepath.Rel(data, folder); filepath.IsLocal(inner) {
		return "", fmt.Errorf("--backup-to %s is inside the data directory, and would be lost with it; choose another disk", path)
	}
	return archive.Folder(folder), err
}

// readBackup hands read the backup in a file, at an s3:// address or, for -, on standard input. It shows the progress.
func (f s3Flags) readBackup(ctx context.Context, place, doing string, read func(io.Reader) error) error {
	backup, size, err := f.openBackup(ctx, place)
	if err != nil {
		return err
	}
	defer backup.Close()
	progress := startByteProgress(doing, size)
	defer progress.end()

	// The pipe lets an interrupt end the work even while a read of standard input blocks.
	source, sink := io.Pipe()
	defer source.Close()
	defer context.AfterFunc(ctx, func() { sink.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(io.MultiWriter(sink, progress), backup)
		if errors.Is(err, io.ErrUnexpectedEOF) { // which would pass for a backup that is cut off
			err = errors.New("the download broke off; try again")
		}
		sink.CloseWithError(err)
	}()
	return read(source)
}

func (f s3Flags) openBackup(ctx context.Context, place string) (backup io.ReadCloser, size int64, err error) {
	if archive.IsS3(place) {
		return f.s3().Open(ctx, place)
	}
	file := os.Stdin
	if place != "-" {
		if file, err = os.Open(place); err != nil {
			return nil, 0, err
		}
	}
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		return file, info.Size(), nil
	}
	return file, unknownTotal, nil
}

// shownPlace is a backup's place without the credentials that a mistaken URL may hold.
func shownPlace(place string) string { return credentials.ReplaceAllString(place, "://…@") }
