package doctor

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/internal/modelserver"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/probe"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/sdk"
)

// examination is a throwaway home and repository in which one CLI knows no model but a scripted one.
// The checks run apx there as a user would, so that they cover all that lies between a user and the CLI.
type examination struct {
	plugin      string
	info        pluginclient.Info
	redirection sdk.Redirection
	// needsSandbox tells that the user's settings ask for one.
	needsSandbox bool
	// folder holds the home, the repository and all else.
	folder        *scratch.Folder
	home, project string
	env           map[string]string
	model         *modelserver.Server
	server        *http.Server

	// first is the plain run that several checks look at, and editWorks tells that the model can have a file written.
	first     *outcome
	editWorks bool
	// confined is the run that has worked in the sandbox, if any.
	confined *outcome
}

// newExamination needs a plugin that has started. The caller must close it.
func newExamination(ctx context.Context, runtime *plugin.Runtime) (*examination, error) {
	if !runtime.Info.Redirect {
		return nil, skip("its plugin cannot point it at a scripted model")
	}
	// Not under the user's home, whose settings a CLI would find by going up from its working folder.
	folder, err := scratch.Make("")
	if err != nil {
		return nil, err
	}
	e := &examination{plugin: runtime.Binary.ID, info: runtime.Info, needsSandbox: runtime.Sandbox().IsOn(), folder: folder, model: new(modelserver.Server)}
	if err := e.prepare(ctx, runtime); err != nil {
		e.close()
		return nil, fmt.Errorf("it could not be set up: %w", err)
	}
	return e, nil
}

func (e *examination) prepare(ctx context.Context, runtime *plugin.Runtime) error {
	root, err := filepath.EvalSymlinks(e.folder.Path) // as the CLI will see it
	if err != nil {
		return err
	}
	e.home = filepath.Join(root, "home")
	e.project = filepath.Join(root, "project")
	url, err := e.serveModel()
	if err != nil {
		return err
	}
	setting, _ := runtime.Context()
	setting.Dir = e.project
	e.redirection, err = plugin.Ask(ctx, runtime, func(c *pluginclient.Client) (sdk.Redirection, error) {
		return c.Redirect(ctx, setting, sdk.ScriptedModel{URL: url, Home: e.home, File: writtenFile, Text: writtenText})
	})
	if err != nil {
		return err
	}
	e.env = e.environment(setting.Env, url)
	if err := e.fillHome(runtime.Binary.Path, setting.Binary); err != nil {
		return err
	}
	return e.makeProject(ctx)
}

func (e *examination) serveModel() (url string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	e.server = &http.Server{Handler: e.model, ReadHeaderTimeout: time.Minute}
	go e.server.Serve(listener) //nolint:errcheck // it ends only at Close
	return "http://" + listener.Addr().String(), nil
}

// environment has none of the user's keys, so no run can cost anything.
func (e *examination) environment(users map[string]string, url string) map[string]string {
	env := map[string]string{
		"HOME":                e.home,
		"TMPDIR":              filepath.Join(e.home, "tmp"),
		"APX_PLUGIN_PATH":     filepath.Join(e.home, "plugins"),
		"GIT_CONFIG_NOSYSTEM": "1",
		// The model's server is no proxy, so a CLI that honours these reaches nothing else.
		"HTTPS_PROXY": url,
		"NO_PROXY":    "127.0.0.1,localhost",
	}
	for _, name := range []string{"PATH", "LANG", "LC_ALL", "APX_PLUGIN_TIMEOUT"} {
		if value, set := users[name]; set {
			env[name] = value
		}
	}
	maps.Copy(env, e.redirection.Env)
	return env
}

func (e *examination) fillHome(pluginPath, cliPath string) error {
	settings, err := toml.Marshal(map[string]any{"runtime": map[string]any{e.info.ID: map[string]string{"binary": cliPath}}})
	if err != nil {
		return err
	}
	apxHome := home.Home(filepath.Join(e.home, ".apx"))
	contents := map[string][]byte{
		apxHome.SettingsPath():              settings,
		apxHome.TrialMark():                 nil,
		filepath.Join(e.home, ".gitconfig"): []byte("[user]\nname = apx doctor\nemail = apx@localhost\n"),
	}
	for name, content := range e.redirection.Files {
		contents[filepath.Join(e.home, name)] = content
	}
	if err := writeFiles(contents); err != nil {
		return err
	}
	for _, folder := range []string{"tmp", "plugins"} {
		if err := os.MkdirAll(filepath.Join(e.home, folder), files.PrivateDir); err != nil {
			return err
		}
	}
	// The very plugin that the user's locks approve.
	return os.Symlink(pluginPath, filepath.Join(e.home, "plugins", plugin.FileName(e.plugin)))
}

func (e *examination) makeProject(ctx context.Context) error {
	err := writeFiles(map[string][]byte{
		filepath.Join(e.project, "README.md"):                []byte("A project for apx doctor.\n"),
		filepath.Join(e.project, ".apc/project.json"):        []byte(`{"apx_id": "doctor"}`),
		filepath.Join(e.project, ".apc/agents", agent+".md"): []byte(agentPrompt),
	})
	if err != nil {
		return err
	}
	git, err := probe.Find("git", e.env["PATH"])
	if err != nil {
		return fmt.Errorf("git: %w; install it", err)
	}
	for _, args := range [][]string{{"init", "--quiet"}, {"add", "."}, {"commit", "--quiet", "--message", "Start"}} {
		if err := executor.Run(ctx, executor.Command{Path: git, Args: args, Dir: e.project, Env: probe.Environ(e.env)}); err != nil {
			return fmt.Errorf("git %s: %w", args[0], err)
		}
	}
	return nil
}

func writeFiles(contents map[string][]byte) error {
	for path, content := range contents {
		if err := files.Write(path, content, files.PrivateFile); err != nil {
			return err
		}
	}
	return nil
}

func (e *examination) close() {
	if e.server != nil {
		e.server.Close()
	}
	e.folder.Remove()
}
