package aider

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// aider has no flag that keeps edits inside the project, or its cache outside. So guard.py goes on PYTHONPATH, under the
// name that Python imports at every start. Where aider's launcher ignores PYTHONPATH, the guard is run as a script.
const (
	guardFile     = "sitecustomize.py"
	guardVariable = "APX_AIDER_GUARD"
	// guardFlag is known only to an aider that has loaded the guard. Any other stops at it, before it sends or changes anything.
	guardFlag = "--apx-guard"
)

//go:embed guard.py
var guardSource []byte

// guardOptions is what guard.py is told.
type guardOptions struct {
	Root    string `json:"root"`
	Edits   bool   `json:"edits"`
	History string `json:"history"`
	// Images tells that the model must take images. aider would leave them out for any other, and say nothing.
	Images bool `json:"images,omitempty"`
	// Typed tells that the last answer must be a whole JSON value.
	Typed bool `json:"typed,omitempty"`
	// Sandboxed tells that the list of prices cannot be downloaded.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// No request is sent once MaxTurns or MaxCost is reached.
	MaxTurns int     `json:"max_turns,omitempty"`
	MaxCost  float64 `json:"max_cost,omitempty"`
	// Addresses are those that the project has chosen. None may get a key that is not in the file which names it.
	Addresses []address `json:"addresses,omitempty"`
}

func addGuard(command *sdk.Command, c sdk.Context, r sdk.Request, history string, addresses []address) error {
	encoded, err := json.Marshal(guardOptions{
		Root:      settings.RepositoryFolders(c)[0],
		Edits:     r.Permission == sdk.Edit,
		History:   history,
		Images:    len(r.Options.Images) > 0,
		Typed:     len(r.Options.Schema) > 0,
		Sandboxed: c.Sandboxed,
		MaxTurns:  r.Options.MaxTurns,
		MaxCost:   r.Options.MaxCostUSD,
		Addresses: addresses,
	})
	if err != nil {
		return fmt.Errorf("encode the guard's options: %w", err)
	}
	command.Args = append(command.Args, guardFlag)
	command.Files[guardFile] = guardSource
	command.SetEnv[guardVariable] = string(encoded)
	python := pythonOf(c.Binary)
	fitsPythonPath := !strings.Contains(c.RunDir, ":")
	switch {
	case len(python) > 0 && (!fitsPythonPath || slices.ContainsFunc(python, ignoresEnvironment)):
		command.Launcher = append(python, "-u", filepath.Join(c.RunDir, guardFile))
	case fitsPythonPath:
		command.SetEnv["PYTHONPATH"] = strings.TrimSuffix(c.RunDir+":"+c.Env["PYTHONPATH"], ":")
	}
	return nil
}

// ignoresEnvironment finds Python's -E or -I. pipx adds the first.
func ignoresEnvironment(word string) bool {
	return strings.HasPrefix(word, "-") && strings.ContainsAny(word, "EI")
}

// pythonLine is the start of a Python script. pip and uv write the second form if the interpreter's path is long or has a space.
var pythonLine = sync.OnceValue(func() *regexp.Regexp {
	const python = `/(?:python|pypy)[\d.]*`
	return regexp.MustCompile(`^#! ?(?:(/\S*` + python + `)|(/usr/bin/env(?: -S)? python[\d.]*)|/bin/sh\n'''exec' ["']?(/[^"'\n]*` + python + `)["']?)` +
		`((?: +-[A-Za-z]+)*)(?: "\$0" "\$@")? *\n`)
})

// pythonOf returns the interpreter of a Python script and its flags, or nothing for any other program.
func pythonOf(binary string) []string {
	file, err := os.Open(binary)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 4096)) // What cannot be read is no script.
	match := pythonLine().FindStringSubmatch(string(start))
	if match == nil {
		return nil
	}
	words := strings.Fields(match[2])
	if path := match[1] + match[3]; path != "" {
		words = []string{path}
	}
	return append(words, strings.Fields(match[4])...)
}

// unguarded is the failure of an aider that has stopped at guardFlag.
func unguarded() *sdk.Failure {
	return &sdk.Failure{
		Kind:    sdk.KindNotInstalled,
		Message: "aider did not load apx's guard, without which it cannot keep to a level, so nothing was sent",
		Hint:    "if it is behind a wrapper, name aider's own script as binary in runtimes.toml; or install it with aider-install, uv, pipx or pip",
	}
}
