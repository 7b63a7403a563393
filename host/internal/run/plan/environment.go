package plan

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/run/claim"
	"github.com/apx-runtimes/apx/host/internal/run/enclosing"
	"github.com/apx-runtimes/apx/internal/probe"
)

// addRunVariables completes the environment that the plugin is shown.
func (p Planner) addRunVariables(plan *Plan, in Input) error {
	env := plan.Plugin.Setting.Env
	delete(env, process.SpareVariable)
	in.Spec.Options.Forge.Withhold(env)
	if env["APX_HOME"] != "" {
		env["APX_HOME"] = string(p.Store.Home) // which may have been relative
	}
	env["PWD"] = plan.Record.Cwd
	if in.Workspace != nil && !plan.Record.Sandbox {
		if err := in.Workspace.Redirection().Apply(env); err != nil {
			return err
		}
	}
	if in.Interactive {
		return nil
	}
	maps.Copy(env, enclosing.Variables(plan.Record, plan.Dir.Inbox(), in.Spec.Depth))

	self, err := install.Current()
	if err != nil {
		return err
	}
	if apxOn(env["PATH"]) == self.Path {
		return nil
	}
	// A folder of its own, because apx's may hold programs that would shadow the user's.
	bin := plan.Dir.Bin()
	if err := os.Mkdir(bin, files.PrivateDir); err != nil {
		return claim.Unwritable(in.Folders, err)
	}
	env["PATH"] = bin + string(filepath.ListSeparator) + cmp.Or(env["PATH"], "/usr/bin:/bin")
	return claim.Unwritable(in.Folders, os.Symlink(self.Link, filepath.Join(bin, "apx")))
}

// apxOn returns the real path of the first apx on a PATH, or "".
func apxOn(searchPath string) string {
	found, err := probe.Find("apx", searchPath)
	if err != nil {
		return ""
	}
	path, _ := filepath.EvalSymlinks(found)
	return path
}

// environment applies the plugin's changes, to all but apx's own variables.
func environment(plan *Plan, interactive bool) map[string]string {
	shown := plan.Plugin.Setting.Env
	env := maps.Clone(shown)
	for _, name := range plan.Command.UnsetEnv {
		if !enclosing.IsRunVariable(name) {
			delete(env, name)
		}
	}
	for name, value := range plan.Command.SetEnv {
		if !enclosing.IsRunVariable(name) {
			env[name] = value
		}
	}
	var added []string
	for name := range env {
		_, inherited := os.LookupEnv(name)
		if !inherited && !enclosing.IsRunVariable(name) && name != "PATH" && name != "PWD" {
			added = append(added, name)
		}
	}
	if len(added) > 0 && !interactive {
		slices.Sort(added)
		env[enclosing.AddedVariable] = strings.Join(added, ",")
	}
	return env
}
