// Package health tells whether this machine can do a task at all, so that no task is blamed for a full or read-only disk.
package health

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

const (
	// A disk with less than this counts as full, since a program that has failed on one often deletes what it had written.
	leastBytes  = 16 << 20
	leastInodes = 100
	// interval is the time between two probes of a wait or a watch.
	interval = 500 * time.Millisecond
)

// Check probes the home and the temp folder, in well under a millisecond. Its error is of the kind fault.Machine.
func Check(h home.Home) error { return cmp.Or(checkFolder(string(h)), checkFolder(os.TempDir())) }

// Await returns nil once Check does. If ctx is done first, it returns the last error of Check.
func Await(ctx context.Context, h home.Home) error {
	for {
		if err := Check(h); err == nil || !poll.Sleep(ctx, interval) {
			return err
		}
	}
}

// checkFolder passes a folder that is missing or forbidden. That is a mistake in the settings, which no wait would mend.
func checkFolder(folder string) error {
	name := home.Abbreviate(folder)
	errno, _ := errors.AsType[syscall.Errno](tryWrite(folder))
	switch errno {
	case syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO:
		return fault.Machine.Errorf("%s cannot be written to: %w", name, errno)
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(folder, &disk) != nil {
		return nil
	}
	free := disk.Bavail
	if os.Geteuid() == 0 { // Root may use the blocks that are held back.
		free = disk.Bfree
	}
	// A file system that does not count blocks or inodes says that it has none in all.
	switch {
	case disk.Blocks > 0 && free*uint64(disk.Bsize) < leastBytes:
		return fault.Machine.Errorf("the disk of %s has less than %d MiB free", name, leastBytes>>20)
	case disk.Files > 0 && disk.Ffree < leastInodes:
		return fault.Machine.Errorf("the disk of %s has fewer than %d inodes free", name, leastInodes)
	}
	return nil
}

// tryWrite finds what the disk's own figures do not show, such as a quota.
func tryWrite(folder string) error {
	file, err := os.CreateTemp(folder, ".apx-probe")
	if err != nil {
		return err
	}
	_ = os.Remove(file.Name()) // Otherwise it only takes a block.
	_, err = file.Write(make([]byte, 4096))
	return errors.Join(err, file.Close())
}
