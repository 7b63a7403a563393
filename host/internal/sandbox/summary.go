package sandbox

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Summary is a sandbox as it is shown to a user.
type Summary struct {
	Read  []string `json:"read"`
	Write []string `json:"write"`
	// Temporary can be written, and is thrown away.
	Temporary []string `json:"temporary"`
	// Guarded has the names and the paths in the project to which no change lasts.
	Guarded   []string `json:"guarded"`
	Hosts     []string `json:"hosts"`
	Variables []string `json:"variables"`
}

// Summarize describes the sandbox that a program with these variables would get, and changes nothing.
func (b Box) Summarize(env map[string]string) (Summary, error) {
	v, err := b.newView()
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Variables: slices.Sorted(maps.Keys(env)), Hosts: []string{}}
	for _, path := range v.needed() {
		isNested := v.accessTo(filepath.Dir(path)) == writable
		switch how := v.mounts[path]; {
		case path == paths.Real(b.Dir) && !b.ReadOnly:
			summary.Write = append(summary.Write, path)
		case how == readable || how == guarded:
			summary.Read = append(summary.Read, path)
		case how == writable && !isNested, how == renewed:
			summary.Write = append(summary.Write, path)
		case how == copied || how == emptied:
			summary.Temporary = append(summary.Temporary, path)
		}
	}
	for _, path := range slices.AppendSeq(slices.Clone(b.State), maps.Keys(b.Private)) {
		if filepath.IsAbs(path) && (!files.IsThere(path) || b.Private[path] != "") {
			summary.Write = append(summary.Write, path)
		}
	}
	for _, host := range b.Hosts {
		summary.Hosts = append(summary.Hosts, host.String())
	}
	for _, r := range b.Keys.relays {
		summary.Hosts = append(summary.Hosts, r.origin.Host)
	}
	for _, list := range []*[]string{&summary.Write, &summary.Hosts} {
		slices.Sort(*list)
		*list = append([]string{}, slices.Compact(*list)...)
	}
	return summary, nil
}
