package sandbox

// A file that is mounted by itself cannot be replaced, and that is how a CLI may store a login. So the program gets a copy,
// the file itself is mounted elsewhere, and the first process keeps the two the same.

import (
	"bytes"
	"context"
	"io"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

const (
	// mirrorInterval is how long other runs wait for a renewal, and how much of one a kill can lose.
	mirrorInterval = 100 * time.Millisecond
	maxRenewed     = 1 << 20
)

// originalPath is where a sandbox has the original of one of its renewed files.
func originalPath(number int) string { return "/.apx-renewed/" + strconv.Itoa(number) }

type mirror struct {
	copy, original string
	// last is what both held when they were last the same.
	last []byte
}

// startMirrors must come before the program starts. The function that it returns makes the last update.
func startMirrors(copies []string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for number, path := range copies {
		m := &mirror{copy: path, original: originalPath(number), last: contentOf(path)}
		running.Go(func() {
			for poll.Sleep(ctx, mirrorInterval) {
				m.update()
			}
			m.update()
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// update prefers the program's change to another run's. What fails is tried again by the next.
func (m *mirror) update() {
	for _, way := range [][2]string{{m.copy, m.original}, {m.original, m.copy}} {
		content := contentOf(way[0])
		if len(content) == 0 || bytes.Equal(content, m.last) {
			continue
		}
		if overwrite(way[1], content) == nil {
			m.last = content
		}
		return
	}
}

// contentOf returns nothing for a file that is gone, or is too large to be a login.
func contentOf(path string) []byte {
	file, err := files.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxRenewed+1))
	if err != nil || len(content) > maxRenewed {
		return nil
	}
	return content
}

// overwrite never leaves the file empty, which a reader would take for a logout.
func overwrite(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}
