// Package pagecache makes a file's content in memory agree with that on disk.
package pagecache

import "os"

// Settle syncs a file that an earlier process wrote, so that what is read from it next is on disk.
// A sync alone doesn't show that: after one has failed, Linux keeps the pages, and takes them for written.
func Settle(file *os.File) error {
	if err := file.Sync(); err != nil {
		return err
	}
	drop(file)
	return nil
}
