package term

import (
	"golang.org/x/sys/unix"
)

// Keyboard reads this process's terminal, whatever its stdin is, and never waits. All its methods take nil for none.
type Keyboard struct{ descriptor int }

// OpenKeyboard returns nil if there is no terminal.
func OpenKeyboard() *Keyboard {
	descriptor, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	return &Keyboard{descriptor}
}

// Close lets go of the terminal.
func (k *Keyboard) Close() {
	if k != nil {
		unix.Close(k.descriptor)
	}
}

// isOurs is false for a job in the background, which reading would suspend.
func (k *Keyboard) isOurs() bool {
	if k == nil {
		return false
	}
	group, err := unix.IoctlGetInt(k.descriptor, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// Begin tells whether an answer can be typed. It drops what has been typed so far, which was not meant for this question.
func (k *Keyboard) Begin() bool { return k.isOurs() && dropTyped(k.descriptor) == nil }

// Line returns one if it is complete. The terminal holds back the rest.
func (k *Keyboard) Line() (string, bool) {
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
