package run

import (
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/session"
)

// closeFile, in a run's inbox, says that the session is closed, and holds its result.
const closeFile = "close"

// readClose takes care, because a sandboxed runtime can put a link or a pipe in the inbox.
func readClose(dir session.RunDir) (result string, closed bool) {
	file, err := os.OpenFile(filepath.Join(dir.Inbox(), closeFile), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	content, err := io.ReadAll(io.LimitReader(file, session.MaxResult))
	return string(content), err == nil
}
