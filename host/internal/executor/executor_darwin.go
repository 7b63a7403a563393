package executor

import "syscall"

// dependentAttributes cannot tie a program to its parent's life, as macOS has no way to.
func dependentAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}
