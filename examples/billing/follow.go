package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/redis/go-redis/v9"
)

// follow copies the journal into a file of JSON Lines, until finished is closed and it has all records.
func follow(ctx context.Context, db *redis.Client, path string, finished <-chan struct{}) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return errors.Join(copyRecords(ctx, db, json.NewEncoder(out), finished), out.Flush(), file.Close())
}

func copyRecords(ctx context.Context, db *redis.Client, out *json.Encoder, finished <-chan struct{}) error {
	for seen := "0"; ; {
		last := isClosed(finished)
		var streams []redis.XStream
		err := retry(ctx, func() (err error) {
			streams, err = db.XRead(ctx, &redis.XReadArgs{Streams: []string{journal, seen}, Count: 1000, Block: time.Second}).Result()
			return err
		})
		switch {
		case errors.Is(err, redis.Nil) && last:
			return nil
		case errors.Is(err, redis.Nil):
			continue
		case err != nil: // -TRIMMED would mean that records are missing
			return err
		}
		for _, record := range streams[0].Messages {
			seen, record.Values["id"] = record.ID, record.ID
			if err := out.Encode(record.Values); err != nil {
				return err
			}
		}
	}
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
