package files

// copyContent makes a new file with the content and the permissions of a regular one.
// On Linux io.Copy asks the kernel for that, which shares the blocks where the file system can.
func copyContent(from, to string) error {
	source, err := Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	return CreateFrom(to, source, info.Mode().Perm())
}
