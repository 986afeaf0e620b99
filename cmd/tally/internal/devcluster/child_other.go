//go:build !linux

package devcluster

import "syscall"

// childAttributes leaves the child in the terminal's process group, so that closing the terminal ends it.
func childAttributes() *syscall.SysProcAttr { return nil }
