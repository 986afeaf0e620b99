package devcluster

import "syscall"

// childAttributes keeps Ctrl-C for the parent, and ends the child even if the parent is killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
