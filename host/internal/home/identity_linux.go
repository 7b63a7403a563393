package home

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identityOf includes the time of a file's birth, because a new file often gets the inode of one that has just been deleted.
func identityOf(path string) string {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d.%d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
