package files

import "golang.org/x/sys/unix"

// Clone copies a regular file to a path that is free, with copy-on-write where the file system has it.
func Clone(from, to string) error {
	if unix.Clonefile(from, to, unix.CLONE_NOOWNERCOPY) == nil {
		return nil
	}
	return copyContent(from, to)
}
