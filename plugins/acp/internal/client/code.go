package client

// An agent runs hooks and plugins without asking, so a level below full cannot be kept to where there are any.

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// RefuseCode takes the paths that have some. The user's own stand in the way of read-only alone.
func RefuseCode(c sdk.Context, id string, level sdk.Permission, repository, user []string) error {
	if c.Sandboxed { // where they can change no more than the level allows
		return nil
	}
	if level == sdk.ReadOnly {
		repository = append(repository, user...)
	}
	if len(repository) > 0 {
		return fmt.Errorf("%s always runs what is in %s, so it cannot keep to %s; use --sandbox, or --permission full", id, repository[0], level)
	}
	return nil
}

// InRepository returns the paths of names in the working folder and in those above it.
func InRepository(c sdk.Context, names ...string) []string {
	var paths []string
	for _, folder := range settings.FoldersUpward(c) {
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// Visible leaves out the files that a sandboxed run cannot see, and so must learn nothing of.
func Visible(c sdk.Context, files []string) []string {
	return slices.DeleteFunc(files, func(path string) bool { return settings.OutsideSandbox(c, path) })
}

// Filled returns those of the paths that are files, or folders with something in them.
func Filled(paths []string) []string {
	var found []string
	for _, path := range paths {
		entries, err := os.ReadDir(path)
		if len(entries) > 0 || err != nil && settings.Exists(path) {
			found = append(found, path)
		}
	}
	return found
}

// FilesWith returns those of the JSON files that have entries under one of the keys.
func FilesWith(files []string, keys ...string) ([]string, error) {
	var found []string
	for _, file := range files {
		names, err := EntriesOf(file, keys...)
		if err != nil {
			return nil, err
		}
		if len(names) > 0 {
			found = append(found, file)
		}
	}
	return found, nil
}

// EntriesOf returns the names in a JSON file's tables, in no order.
func EntriesOf(file string, keys ...string) ([]string, error) {
	var tree Object
	if err := settings.ReadJSON(file, &tree); err != nil {
		return nil, err
	}
	var names []string
	for _, key := range keys {
		switch table := tree[key].(type) {
		case Object:
			names = slices.AppendSeq(names, maps.Keys(table))
		case []any: // which JavaScript reads as a table too
			for i := range table {
				names = append(names, strconv.Itoa(i))
			}
		}
	}
	return names, nil
}
