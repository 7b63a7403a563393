package aider

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// aider has no flag that keeps edits inside the project, or its cache outside. So guard.py goes on PYTHONPATH, under the
// name that Python imports at every start.
const (
	guardFile     = "sitecustomize.py"
	guardVariable = "APX_AIDER_GUARD"
	noRepoMap     = "--map-tokens=0"
	installAdvice = "install aider with aider-install, uv or pip"
)

//go:embed guard.py
var guardSource []byte

// guardOptions is what guard.py is told.
type guardOptions struct {
	Root    string `json:"root"`
	Edits   bool   `json:"edits"`
	History string `json:"history"`
	// Needless are flags that are there only in case the guard is not loaded. It removes them.
	Needless []string `json:"needless"`
	// Images tells that the model must take images. aider would leave them out for any other, and say nothing.
	Images bool `json:"images,omitempty"`
	// Typed tells that the last answer must be a whole JSON value.
	Typed bool `json:"typed,omitempty"`
	// Sandboxed tells that the list of prices cannot be downloaded.
	Sandboxed bool `json:"sandboxed,omitempty"`
	// No request is sent once MaxTurns or MaxCost is reached.
	MaxTurns int     `json:"max_turns,omitempty"`
	MaxCost  float64 `json:"max_cost,omitempty"`
}

// addGuard has aider load the guard. If it may not, addGuard warns, or refuses the options that depend on it.
func addGuard(command *sdk.Command, c sdk.Context, r sdk.Request, history string) error {
	options := guardOptions{
		Root:      settings.RepositoryFolders(c)[0],
		Edits:     r.Permission == sdk.Edit,
		History:   history,
		Images:    len(r.Options.Images) > 0,
		Typed:     len(r.Options.Schema) > 0,
		Sandboxed: c.Sandboxed,
		MaxTurns:  r.Options.MaxTurns,
		MaxCost:   r.Options.MaxCostUSD,
	}
	if r.Permission == sdk.ReadOnly || c.CheckoutDir != "" { // the map's cache would be a change to the project
		options.Needless = []string{noRepoMap}
	}
	encoded, err := json.Marshal(options)
	if err != nil {
		return fmt.Errorf("encode the guard's options: %w", err)
	}
	command.Args = append(command.Args, options.Needless...)
	fitsPythonPath := !strings.Contains(c.RunDir, ":")
	if fitsPythonPath {
		command.Files[guardFile] = guardSource
		command.SetEnv[guardVariable] = string(encoded)
		command.SetEnv["PYTHONPATH"] = strings.TrimSuffix(c.RunDir+":"+c.Env["PYTHONPATH"], ":")
	}
	if fitsPythonPath && obeysPythonPath(c.Binary) {
		return nil
	}
	needsGuard := options.Images || options.MaxTurns > 0 || options.MaxCost > 0
	if needsGuard && settings.Exists(c.Binary) { // a dry run may have no aider to judge
		return fmt.Errorf("%s may not load apx's guard from PYTHONPATH, which images and limits need; %s", c.Binary, installAdvice)
	}
	command.Warnings = append(command.Warnings, unguardedWarning(c.Binary, options))
	return nil
}

func unguardedWarning(binary string, options guardOptions) string {
	var risks []string
	if options.Edits {
		risks = append(risks, "edit is not enforced (aider can write to .git and outside the project, and stages new files)")
	}
	if len(options.Needless) > 0 {
		risks = append(risks, "the model gets no list of files")
	}
	risk := strings.Join(risks, " and ")
	return fmt.Sprintf("%s may not load apx's guard from PYTHONPATH, and then %s; %s", binary, risk, installAdvice)
}

// ignoresEnvironment finds Python's -E or -I in a launcher. pipx adds the first.
var ignoresEnvironment = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(#!|'''exec').*\s-[A-Za-z]*[EI]`)
})

// obeysPythonPath is true only of a launcher as pip and uv write it. What any other wrapper does is unknown.
func obeysPythonPath(binary string) bool {
	file, err := os.Open(binary)
	if err != nil {
		return false
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, 4096))
	if err != nil {
		return false
	}
	return strings.Contains(string(start), "from aider.main import main") && !ignoresEnvironment().Match(start)
}
