//go:build !linux

package rig

import "syscall"

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}

// holdForks can't take the fork lock here, because opening a socket takes it too.
func holdForks() (release func()) { return func() {} }
