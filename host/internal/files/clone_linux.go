package files

// Clone copies a regular file to a path that is free, with copy-on-write where the file system has it.
func Clone(from, to string) error { return copyContent(from, to) }
