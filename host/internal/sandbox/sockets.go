package sandbox

import (
	"io/fs"
	"os"
	"slices"
	"strings"
)

// boundSockets lists the machine's sockets that have a path. A read-only mount would not stop a connection to one.
func boundSockets() []string {
	table, _ := os.ReadFile("/proc/net/unix") // bubblewrap does not work without /proc
	var sockets []string
	for line := range strings.Lines(string(table)) {
		if _, path, found := strings.Cut(strings.TrimSuffix(line, "\n"), " /"); found {
			sockets = append(sockets, "/"+path)
		}
	}
	slices.Sort(sockets)
	return slices.DeleteFunc(slices.Compact(sockets), func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || info.Mode().Type() != fs.ModeSocket
	})
}
