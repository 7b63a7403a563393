package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Difference is a path that two trees differ in.
type Difference struct {
	Path     string
	Old, New Entry
}

// Paths lists the paths of some differences.
func Paths(differences []Difference) []string {
	paths := []string{}
	for _, d := range differences {
		paths = append(paths, d.Path)
	}
	return paths
}

// Differences compares two trees, or the trees of two commits.
func (r Repo) Differences(ctx context.Context, from, to string) ([]Difference, error) {
	if from == to {
		return nil, nil
	}
	fields, err := r.List(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	if err != nil {
		return nil, err
	}
	return ParseRaw(fields)
}

// Lines is how much of one file has changed. A binary one has no counts. The keys are those of apx's output.
type Lines struct {
	Path    string `json:"path"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
	Binary  bool   `json:"binary"`
}

// Compare is Differences that also counts the lines of each. With a pathspec, it has only the files that match.
func (r Repo) Compare(ctx context.Context, from, to string, pathspec ...string) ([]Difference, []Lines, error) {
	lines := []Lines{}
	if from == to {
		return nil, lines, nil
	}
	args := []string{"diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", "--raw", "--numstat", from, to, "--"}
	fields, err := r.List(ctx, append(args, pathspec...)...)
	if err != nil {
		return nil, nil, err
	}
	// First come two fields for each file, and then one more for each.
	count := len(fields) / 3
	for _, field := range fields[2*count:] {
		lines = append(lines, parseLines(field))
	}
	differences, err := ParseRaw(fields[:2*count])
	return differences, lines, err
}

func parseLines(field string) Lines {
	parts := append(strings.SplitN(field, "\t", 3), "", "")
	added, _ := strconv.Atoi(parts[0]) // A binary file has "-".
	removed, _ := strconv.Atoi(parts[1])
	return Lines{Path: parts[2], Added: added, Removed: removed, Binary: parts[0] == "-"}
}

// CountLines returns the lines of Compare for each of many pairs of trees, with one git.
func (r Repo) CountLines(ctx context.Context, pairs [][2]string) (counted [][]Lines, err error) {
	var headings []string
	for _, pair := range pairs {
		headings = append(headings, pair[0]+" "+pair[1]+"\n")
	}
	if len(pairs) == 0 {
		return nil, nil
	}
	output, err := r.Answer(ctx, strings.Join(headings, ""), "diff-tree", "-r", "-z", "--no-renames", "--numstat", "--stdin")
	if err != nil {
		return nil, err
	}
	// Git repeats each pair on a line, before that pair's files.
	for _, heading := range headings {
		output = strings.TrimPrefix(strings.TrimPrefix(output, heading[:len(heading)-1]), "\n")
		lines := []Lines{}
		for output != "" && !IsObjectName(output[:min(len(output), len(pairs[0][0]))]) {
			var field string
			field, output, _ = strings.Cut(output, "\x00")
			lines = append(lines, parseLines(field))
		}
		counted = append(counted, lines)
	}
	return counted, nil
}

// ParseRaw reads the output of --raw -z --no-renames.
func ParseRaw(fields []string) ([]Difference, error) {
	entry := func(mode, object string) Entry {
		if mode == "000000" {
			return Entry{}
		}
		return Entry{Mode: mode, Object: object}
	}
	var all []Difference
	for pair := range slices.Chunk(fields, 2) {
		words := strings.Fields(strings.TrimLeft(pair[0], "\n:"))
		if len(pair) != 2 || len(words) != 5 {
			return nil, fmt.Errorf("git printed %q, which apx cannot read", pair)
		}
		all = append(all, Difference{Path: pair[1], Old: entry(words[0], words[2]), New: entry(words[1], words[3])})
	}
	return all, nil
}
