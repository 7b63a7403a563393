package home

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identityOf includes the time of a file's birth, because a new file often gets the inode of one that has just been deleted.
func identityOf(path string) string {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil || stat.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d.%d", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
