package rig

import "syscall"

// childAttributes also ends the child when the test binary dies without
// cleaning up, as on a timeout.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// holdForks keeps this process from starting another until release. A child has its parent's sockets
// until it runs its program, and so would keep a port busy that the parent has only tried.
func holdForks() (release func()) {
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}
