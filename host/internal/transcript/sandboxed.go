package transcript

// A sandbox that is still running can put a link to any file in the place of a transcript.

import (
	"fmt"
	"io"
	"os"
	"syscall"
)

// copyAside leaves the plugin a copy of the transcript, which no sandbox can reach.
func (l *located) copyAside() error {
	original, err := os.OpenFile(l.path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fmt.Errorf("the transcript cannot be opened as a plain file: %w", err)
	}
	defer original.Close()
	info, err := original.Stat()
	if err != nil {
		return err
	}
	aside, err := l.createTemporary()
	if err != nil {
		return err
	}
	defer aside.Close()
	_, err = io.Copy(aside, io.LimitReader(original, info.Size())) // which is 0 for a pipe
	return err
}
