package process

// releaseProgramPages does nothing, since macOS does not count clean pages of a file in a process's footprint.
func releaseProgramPages() {}
