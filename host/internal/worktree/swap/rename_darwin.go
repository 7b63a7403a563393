package swap

import "golang.org/x/sys/unix"

const (
	exchangeFlag  = unix.RENAME_SWAP
	noReplaceFlag = unix.RENAME_EXCL
)

func renameWithFlag(flag uint, from, to string) error {
	return unix.RenamexNp(from, to, uint32(flag))
}
