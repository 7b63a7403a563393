package term

import "golang.org/x/sys/unix"

func dropTyped(terminal int) error {
	return unix.IoctlSetPointerInt(terminal, unix.TIOCFLUSH, unix.TCIFLUSH)
}
