package run

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// closeFile, in a run's inbox, says that the session is closed, and holds its result.
const closeFile = "close"

var errLongResult = fault.Usage.Errorf("the result is over the limit of 64 KiB; give a summary, and put the rest in a file")

// Enclosing returns the id of the run that this process is inside, if any.
func Enclosing() string {
	if os.Getenv(inboxVariable) == "" {
		return ""
	}
	return os.Getenv(sessionVariable)
}

// CloseEnclosing closes the run that this process is inside. name, if given, must mean that run.
// It touches nothing but the inbox, which is all that a sandbox opens.
func CloseEnclosing(name, result string) error {
	if id := Enclosing(); !strings.HasPrefix(id, name) && !strings.HasSuffix(name, "-"+id) {
		return fault.Usage.Errorf("inside a run, only that run (%s) can be closed; leave the id out", id)
	}
	if len(result) > session.MaxResult {
		return errLongResult
	}
	if err := writeClose(os.Getenv(inboxVariable), plain.Redactor(plugin.Environment())(result)); err != nil {
		return fault.Other.Errorf("the session cannot be closed from here (%v); end the reply with an APC_RESULT: line instead", err)
	}
	return nil
}

func writeClose(inbox, result string) error {
	if _, closed := readClose(inbox); closed && result == "" {
		return nil
	}
	return files.Swap(filepath.Join(inbox, closeFile), []byte(result))
}

// readClose takes care, because a sandboxed runtime can put a link or a pipe in the inbox.
func readClose(inbox string) (result string, closed bool) {
	file, err := os.OpenFile(filepath.Join(inbox, closeFile), os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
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
