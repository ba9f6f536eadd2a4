package rig

import "syscall"

// childAttributes keep Ctrl-C from a child, so that things end in order, and end it with us even if we are killed.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
