package rig

import "syscall"

// childAttributes also ends the child when the test binary dies without
// cleaning up, as on a timeout.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
