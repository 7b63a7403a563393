//go:build real

package real

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// catalogue is the part of OpenCode's and Kilo's list of models that the tests use.
const catalogue = `{"anthropic": {
	"id": "anthropic", "name": "Anthropic", "npm": "@ai-sdk/anthropic", "env": ["ANTHROPIC_API_KEY"],
	"models": {"claude-haiku-4-5": {
		"id": "claude-haiku-4-5", "name": "Claude Haiku 4.5", "family": "claude-haiku", "release_date": "2025-10-15",
		"attachment": true, "reasoning": true, "temperature": true, "tool_call": true,
		"modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
		"limit": {"context": 200000, "output": 64000},
		"cost": {"input": 1, "output": 5, "cache_read": 0.1, "cache_write": 1.25}
	}}
}}`

// shortenStarts spares the CLIs work that they would repeat at every start, which is most of what these tests cost.
// Doctor passes none of this on, so its tests start each CLI as a user does.
func (w *world) shortenStarts() {
	w.setenv("NODE_COMPILE_CACHE=" + filepath.Join(workFolder, "node-cache"))
	// Going through its own list, of thousands of models, takes half of OpenCode's time.
	w.write("~/.config/opencode/catalogue.json", catalogue)
	w.setenv("OPENCODE_MODELS_PATH={home}/.config/opencode/catalogue.json", "KILO_MODELS_PATH={home}/.config/opencode/catalogue.json")
}

// keepOnly leaves only these CLIs on PATH, for a test in which apx would otherwise ask each of them for its version.
func (w *world) keepOnly(programs ...string) {
	w.t.Helper()
	folder, err := os.MkdirTemp(workFolder, "path")
	must(w.t, err)
	for _, program := range append(programs, "node", "git") {
		path, err := exec.LookPath(program)
		must(w.t, err)
		must(w.t, os.Symlink(path, filepath.Join(folder, program)))
	}
	w.env["PATH"] = strings.Join([]string{filepath.Join(workFolder, "bin"), folder, "/usr/bin", "/bin"}, ":")
}
