package slot

// The order of those who wait. The kernel has its own for a lock, but forgets it when they are stopped and continued.
//
// Each holds a lock file whose name is its number, and waits in the kernel for the file before its own. So only one wakes at a time.

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// line is the folder of those files. It is outside the pool's, where every file that is held counts as a run at work.
type line string

func (l line) file(number int) string { return filepath.Join(string(l), strconv.Itoa(number)) }

// lastBefore returns the highest number in the line that is below limit, or 0. A limit of 0 is none.
func (l line) lastBefore(limit int) (last int, err error) {
	names, err := files.Names(string(l))
	for _, name := range names {
		if number, err := strconv.Atoi(name); err == nil && (limit == 0 || number < limit) {
			last = max(last, number)
		}
	}
	return last, err
}

// join takes the next number. Nobody else can join meanwhile, and so nobody sees its file before that is held.
func (l line) join(ctx context.Context) (number int, own *os.File, err error) {
	door, err := files.LockInTurn(ctx, filepath.Join(string(l), "door"))
	if err != nil {
		return 0, nil, err
	}
	defer door.Close()
	last, err := l.lastBefore(0)
	if err != nil {
		return 0, nil, err
	}
	own, err = files.Lock(ctx, l.file(last+1))
	return last + 1, own, err
}

// lock takes the lock at path, after all who came earlier have had it, have given up or have died.
func (l line) lock(ctx context.Context, path string) (*os.File, error) {
	number, own, err := l.join(ctx)
	if err != nil {
		return nil, err
	}
	defer own.Close()
	defer os.Remove(own.Name()) // Otherwise the next in line does.
	for {
		ahead, err := l.lastBefore(number)
		if err != nil {
			return nil, err
		}
		if ahead == 0 {
			return files.LockInTurn(ctx, path)
		}
		left, err := files.LockInTurn(ctx, l.file(ahead))
		if err != nil {
			return nil, err
		}
		// Its owner may have died. The number is not given out again while a higher one is in the line.
		err = files.Discard(left.Name())
		left.Close()
		if err != nil {
			return nil, err
		}
	}
}
