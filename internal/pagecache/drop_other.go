//go:build !linux

package pagecache

import "os"

func drop(*os.File) {}
