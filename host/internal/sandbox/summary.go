package sandbox

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Summary is a sandbox as it is shown to a user.
type Summary struct {
	Read  []string `json:"read"`
	Write []string `json:"write"`
	// Temporary can be written, and is thrown away.
	Temporary []string `json:"temporary"`
	// Guarded can be neither changed nor made.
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
	watch := b.survey(v)
	summary := Summary{Variables: slices.Sorted(maps.Keys(env)), Hosts: []string{}, Guarded: slices.Sorted(maps.Keys(watch.Guarded))}
	for _, path := range v.needed() {
		isNested := v.accessTo(filepath.Dir(path)) == writable
		switch how := v.mounts[path]; {
		case how == guarded && isNested:
			summary.Guarded = append(summary.Guarded, path)
		case how == readable || how == guarded:
			summary.Read = append(summary.Read, path)
		case how == writable && !isNested, how == renewed:
			summary.Write = append(summary.Write, path)
		case how == copied || how == emptied:
			summary.Temporary = append(summary.Temporary, path)
		}
	}
	for _, path := range b.State {
		if filepath.IsAbs(path) && !files.IsThere(path) {
			summary.Write = append(summary.Write, path)
		}
	}
	for _, host := range b.Hosts {
		summary.Hosts = append(summary.Hosts, host.String())
	}
	for _, list := range []*[]string{&summary.Guarded, &summary.Write, &summary.Hosts} {
		slices.Sort(*list)
		*list = append([]string{}, slices.Compact(*list)...)
	}
	return summary, nil
}
