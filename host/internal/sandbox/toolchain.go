package sandbox

// What a program on PATH needs beside its own file. Folders such as ~/.local and ~/.cargo also hold keys, so none is shown whole
// unless it is known to be an installation and nothing else.

import (
	"bufio"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/internal/paths"
	"github.com/apx-runtimes/apx/internal/probe"
)

// installationMarks tell that the parent of a bin or shims folder is a whole installation: of Python, conda, Go, Node.js, Java,
// Rust, Homebrew, pyenv and its kin, asdf or mise, or Volta.
var installationMarks = []string{
	"pyvenv.cfg", "conda-meta", "pkg/tool", "include/node", "jmods", "lib/rustlib", "Cellar", "versions", "installs", "tools/image",
}

// libraries are what any other such parent shows.
var libraries = []string{"lib", "lib64", "libexec", "include"}

// distribution has the folders whose thousands of links lead nowhere else.
var distribution = []string{"/usr/bin", "/usr/sbin", "/bin", "/sbin"}

type toolchains struct {
	*view
	seen map[string]bool
}

func (v *view) addToolchains(searchPath string, programs []string) {
	t := toolchains{view: v, seen: map[string]bool{}}
	for _, folder := range probe.Folders(searchPath) {
		t.addFolder(folder)
	}
	for _, program := range programs {
		t.addProgram(program)
		if interpreter := interpreterOf(program); interpreter != "" && !insideAny(paths.Real(program), v.untrusted) {
			t.addProgram(interpreter)
		}
	}
}

// addFolder adds a folder of programs, and the installations that its links lead to.
func (t toolchains) addFolder(path string) {
	folder := t.add(path, readable)
	if folder == "" || t.seen[folder] || slices.Contains(distribution, folder) {
		return
	}
	t.seen[folder] = true
	t.addInstallation(folder)
	entries, _ := os.ReadDir(folder) // one that cannot be listed shows no more inside
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			t.addProgram(filepath.Join(folder, entry.Name()))
		}
		if entry.Name() == "rustup" {
			t.add(filepath.Join(t.home, ".rustup"), readable)
		}
	}
}

func (t toolchains) addProgram(path string) {
	if !probe.Executable(path) {
		return
	}
	program := t.add(path, readable)
	folder := filepath.Dir(program)
	switch {
	case program == "":
	case strings.Contains(program, "/node_modules/"):
		t.addInstallation(folder)
	case filepath.Base(folder) == "bin":
		t.addFolder(folder)
	}
}

// addInstallation adds what lies around a folder of programs.
func (t toolchains) addInstallation(folder string) {
	const packages = "/node_modules/"
	if before, _, found := strings.Cut(folder, packages); found { // a package's dependencies may be anywhere in it
		t.add(before+packages, readable)
		return
	}
	prefix := filepath.Dir(folder)
	if !slices.Contains([]string{"bin", "sbin", "shims"}, filepath.Base(folder)) || paths.Inside(prefix, t.home) {
		return
	}
	if slices.ContainsFunc(installationMarks, func(mark string) bool { return files.IsThere(filepath.Join(prefix, mark)) }) {
		t.add(prefix, readable)
		return
	}
	for _, name := range libraries {
		t.add(filepath.Join(prefix, name), readable)
	}
}

// interpreterOf returns the first word after a script's #!, or "". What env would find is on PATH anyway.
func interpreterOf(path string) string {
	file, err := files.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	line, _ := bufio.NewReader(io.LimitReader(file, 256)).ReadString('\n') // what there is will do
	command, isScript := strings.CutPrefix(line, "#!")
	if words := strings.Fields(command); isScript && len(words) > 0 {
		return words[0]
	}
	return ""
}
