package protect

// The scripts that a check's command runs.

import (
	"encoding/json"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/shell"
	"github.com/apx-runtimes/apx/internal/paths"
)

// definitionFor has the file in which each of these programs finds its commands.
var definitionFor = map[string]string{"make": "Makefile", "npm": "package.json", "pnpm": "package.json", "yarn": "package.json", "bun": "package.json"}

// CommandsOf returns a check's command, and the text of all that it is known to run.
func CommandsOf(command, root, prefix string) []string {
	_, commands := scriptsOf(command, root, prefix)
	return commands
}

// scriptsOf lists those that the command runs itself. Of those that they, a Makefile or a package.json run in turn, it lists the ones
// that are named like a test's. Any other may be the very program that is being tested.
func scriptsOf(command, root, prefix string) (scripts, commands []string) {
	read := map[string]bool{}
	var visit func(text, dir string, isDirect bool)
	follow := func(file, dir string) {
		if !read[file] {
			read[file] = true
			for _, text := range commandsIn(filepath.Join(root, file)) {
				visit(text, dir, false)
			}
		}
	}
	visit = func(text, dir string, isDirect bool) {
		commands = append(commands, text)
		for _, call := range shell.Calls(text) {
			here := path.Join(dir, call.Dir)
			for _, word := range call.Words {
				if definition, found := definitionFor[word]; found {
					follow(path.Join(here, definition), here)
				}
			}
			for _, named := range call.Runs() {
				file, inside := within(root, dir, named)
				if inside && (isDirect || isNamedLikeCheck(file)) {
					scripts = append(scripts, file)
					follow(file, here)
				}
			}
		}
	}
	visit(command, prefix, true)
	return scripts, commands
}

func within(root, dir, named string) (file string, inside bool) {
	if named = home.Expand(named); filepath.IsAbs(named) {
		return paths.Relative(root, paths.Real(named))
	}
	return paths.Relative(root, filepath.Join(root, dir, named))
}

func isNamedLikeCheck(file string) bool {
	words := strings.FieldsFunc(strings.ToLower(file), func(r rune) bool { return strings.ContainsRune("/-_.", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{"test", "tests", "runtests", "check", "checks", "verify", "lint", "ci"}, word)
	})
}

// commandsIn returns the shell commands that a file holds, as far as it can be read.
func commandsIn(file string) (commands []string) {
	const longest = 256 << 10
	opened, err := files.Open(file)
	if err != nil {
		return nil
	}
	defer opened.Close()
	text, _ := files.ReadText(io.LimitReader(opened, longest), file) // What was read will do.
	switch name := filepath.Base(file); {
	case name == "package.json":
		var manifest struct{ Scripts map[string]string }
		_ = json.Unmarshal([]byte(text), &manifest) // The check fails on one that is damaged.
		return slices.Collect(maps.Values(manifest.Scripts))
	case name == "Makefile":
		for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", " ")) {
			if strings.HasPrefix(line, "\t") {
				commands = append(commands, strings.TrimLeft(line, "\t @-+"))
			}
		}
		return commands
	case slices.Contains([]string{"", ".sh", ".bash"}, filepath.Ext(name)):
		return []string{text}
	}
	return nil
}
