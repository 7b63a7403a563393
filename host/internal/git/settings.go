package git

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// Setting is one line of a configuration file.
type Setting struct{ File, Key, Value string }

// Settings lists those that hold for the repository, each after the ones that it overrides.
func (r Repo) Settings(ctx context.Context) ([]Setting, error) {
	fields, err := r.List(ctx, "config", "--list", "--show-origin", "-z")
	var all []Setting
	for pair := range slices.Chunk(fields, 2) {
		if file, isFile := strings.CutPrefix(pair[0], "file:"); isFile && len(pair) == 2 {
			key, value, _ := strings.Cut(pair[1], "\n")
			all = append(all, Setting{File: PathFrom(r.Dir, file), Key: key, Value: value})
		}
	}
	return all, err
}

// Includes returns the file that the setting includes, perhaps under a condition, or "".
func (s Setting) Includes() string {
	if !strings.HasPrefix(s.Key, "include") || !strings.HasSuffix(s.Key, ".path") {
		return ""
	}
	return PathFrom(filepath.Dir(s.File), s.Value)
}

// Attributes maps each of the paths that has any attribute to its attributes and their values.
func (r Repo) Attributes(ctx context.Context, paths []string) (map[string]map[string]string, error) {
	all := map[string]map[string]string{}
	if len(paths) == 0 {
		return all, nil
	}
	output, err := r.Answer(ctx, strings.Join(paths, "\x00"), "check-attr", "--all", "-z", "--stdin")
	for fields := range slices.Chunk(strings.Split(output, "\x00"), 3) {
		if len(fields) < 3 || fields[2] == "unset" {
			continue
		}
		if all[fields[0]] == nil {
			all[fields[0]] = map[string]string{}
		}
		all[fields[0]][fields[1]] = fields[2]
	}
	return all, err
}
