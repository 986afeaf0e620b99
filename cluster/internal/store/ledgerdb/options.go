package ledgerdb

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

const (
	// format is pinned, since members send each other tables. It is the first in which a table's footer has a checksum.
	format = pebble.FormatTableFormatV6
	// wholeLedger names the ledger in an error that Pebble doesn't pin on one file.
	wholeLedger = tablePrefix + "*"

	// A look-up asks several filters of the first two levels, which hold few keys, so those get more bits.
	filterBitsPerKey, upperFilterBitsPerKey = 10, 16
	maxMemtables                            = 3 // then writes wait for a flush

	// A deleted range frees no disk until it is flushed, and a cluster that is out of room takes no writes to fill a memtable.
	flushDeletedRangeAfter = 30 * time.Second
)

// options bounds Pebble's memory, and favours look-ups that miss and inserts in random order.
func (fs *fileSystem) options() *pebble.Options {
	memtable := fs.files.memtableBytes
	o := &pebble.Options{
		FS: fs, FormatMajorVersion: format, DisableWAL: true, Logger: logger{fs.files},
		EventListener: &pebble.EventListener{DataCorruption: fs.damaged, BackgroundError: fs.files.failInBackground, FlushEnd: fs.files.flushed},

		MemTableSize: uint64(memtable), MemTableStopWritesThreshold: maxMemtables,
		CacheSize:    5 * memtable, // Pebble counts the memtables against it
		MaxOpenFiles: 8192,         // these take no descriptors
		// Each checkpoint holds the manifest.
		MaxManifestFileSize: memtable / 256,

		LBaseMaxBytes: 8 * memtable, L0CompactionThreshold: 6, L0StopWritesThreshold: 32,
		FlushDelayDeleteRange: flushDeletedRangeAfter,
	}
	o.Experimental.ReadSamplingMultiplier = -1 // no compactions for the sake of reads
	for level := range o.Levels {
		// A table's filter is read whole, so tables stay small.
		o.TargetFileSizes[level] = memtable / 2
		o.Levels[level] = pebble.LevelOptions{
			FilterPolicy: bloom.FilterPolicy(filterBitsPerKey), IndexBlockSize: 32 << 10,
			Compression: func() *sstable.CompressionProfile { return sstable.SnappyCompression },
		}
	}
	o.Levels[0].FilterPolicy, o.Levels[1].FilterPolicy = bloom.FilterPolicy(upperFilterBitsPerKey), bloom.FilterPolicy(upperFilterBitsPerKey)
	o.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression } // it is soon written again
	return o
}

func (fs *fileSystem) damaged(info pebble.DataCorruptionInfo) {
	name := wholeLedger
	if t := fs.tableAt(info.Path); t != nil {
		name = t.name
	}
	_ = fs.files.failRead(name, info.Details)
}

func (f *Files) failInBackground(err error) {
	if !errors.Is(err, errNoRoom) && !errors.Is(err, pebble.ErrCancelledCompaction) {
		_ = f.failRead(wholeLedger, err)
	}
}

func (f *Files) flushed(info pebble.FlushInfo) {
	if info.Err == nil {
		f.unflushedBytes.Store(0)
	}
}

// logger drops Pebble's messages: its failures arrive as errors and events too.
type logger struct{ files *Files }

func (logger) Infof(string, ...any)  {}
func (logger) Errorf(string, ...any) {}

// Fatalf must not return. The node stops with one clear line, where Pebble would end the process.
func (l logger) Fatalf(format string, args ...any) {
	_ = l.files.failRead(wholeLedger, fmt.Errorf(format, args...))
	runtime.Goexit()
}
