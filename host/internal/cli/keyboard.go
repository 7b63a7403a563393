package cli

import (
	"golang.org/x/sys/unix"
)

// keyboard reads this process's terminal, whatever its stdin is, and never waits. All its methods take nil for none.
type keyboard struct{ descriptor int }

// openKeyboard returns nil if there is no terminal.
func openKeyboard() *keyboard {
	descriptor, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &keyboard{descriptor}
}

func (k *keyboard) close() {
	if k != nil {
		unix.Close(k.descriptor)
	}
}

// isOurs is false for a job in the background, which reading would suspend.
func (k *keyboard) isOurs() bool {
	if k == nil {
		return false
	}
	group, err := unix.IoctlGetInt(k.descriptor, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// begin tells whether an answer can be typed. It drops what has been typed so far, which was not meant for this question.
func (k *keyboard) begin() bool { return k.isOurs() && dropTyped(k.descriptor) == nil }

// line returns one if it is complete. The terminal holds back the rest.
func (k *keyboard) line() (string, bool) {
	if !k.isOurs() {
		return "", false
	}
	data := make([]byte, 4096)
	size, err := unix.Read(k.descriptor, data)
	if err != nil || size == 0 {
		return "", false
	}
	return string(data[:size]), true
}
