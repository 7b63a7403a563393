package spool

// The copier's own process.

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command is the argument that makes apx a copier.
const Command = "__spool"

const (
	requestDescriptor = 3
	flushedDescriptor = 4
	// pipeCapacity is the most that an ordinary user's pipe can hold. One read of that size empties it.
	pipeCapacity = 1 << 20
)

// Main copies stdin to stdout until the end of stdin. If it cannot write, it ends, and so the program's own writes fail.
func Main() error {
	// Whoever stops the program signals the copier too, and waits for it. It has the program's last words to copy.
	signal.Ignore(syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	err := copyUntilFlushed()
	_, _ = unix.Write(flushedDescriptor, []byte{0}) // This fails only if nobody is left to read it.
	unix.Close(flushedDescriptor)
	if err != nil {
		return err
	}
	_, err = io.Copy(os.Stdout, os.Stdin)
	return err
}

// copyUntilFlushed returns at the end of stdin, or once it has copied all that was printed before the request.
func copyUntilFlushed() error {
	buffer := make([]byte, pipeCapacity)
	for isRequested := false; ; {
		ready := []unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}, {Fd: requestDescriptor, Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		if ready[0].Revents != 0 {
			n, err := os.Stdin.Read(buffer)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil {
				_, err = os.Stdout.Write(buffer[:n])
			}
			if err != nil {
				return err
			}
		}
		if isRequested {
			return nil
		}
		// One more round follows, since this one may have looked at stdin just before the last write.
		isRequested = ready[1].Revents != 0
	}
}
