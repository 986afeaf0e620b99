//go:build !linux

package disk

import "os"

const directFlags = 0

// syncData is F_FULLFSYNC on macOS, where nothing less empties the drive's cache.
func syncData(file *os.File) error { return file.Sync() }
