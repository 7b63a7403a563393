package session

import (
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Inbox is the folder through which a run is closed. It is all of apx's that a CLI's sandbox has to open.
type Inbox string

// closeFile says that the session is closed, and holds its result.
func (i Inbox) closeFile() string { return filepath.Join(string(i), "close") }

// Close asks the supervisor to mark the run completed. An empty result keeps that of an earlier close.
func (i Inbox) Close(result string) error {
	if _, closed := i.Closed(); closed && result == "" {
		return nil
	}
	return files.Swap(i.closeFile(), []byte(result))
}

// Closed returns what Close was given. It takes care, because a sandboxed runtime can put a link or a pipe in the inbox.
func (i Inbox) Closed() (result string, closed bool) {
	file, err := os.OpenFile(i.closeFile(), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, err := io.ReadAll(io.LimitReader(file, MaxResult))
	return string(content), err == nil
}
