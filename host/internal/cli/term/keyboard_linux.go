package term

import "golang.org/x/sys/unix"

func dropTyped(terminal int) error { return unix.IoctlSetInt(terminal, unix.TCFLSH, unix.TCIFLUSH) }
