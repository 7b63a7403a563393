// Package conformance holds the checks behind sdktest and `apx plugin test`.
package conformance

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/internal/scratch"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

const deadline = 30 * time.Second

// Result is one check. Problem is empty if it passed.
type Result struct {
	Check   string `json:"check"`
	Problem string `json:"problem"`
}

// subject is a fresh plugin process with folders of its own, so that one failure causes no other.
type subject struct {
	*pluginclient.Client
	ctx     context.Context
	path    string
	options pluginclient.Options
	scratch string
	setting sdk.Context
}

var checks = []struct {
	name string
	run  func(*subject) error
}{
	{"describes itself", (*subject).describes},
	{"detects a missing CLI", (*subject).detectsMissingCLI},
	{"delivers both prompts", (*subject).deliversPrompts},
	{"never lets a prompt become a flag", (*subject).keepsPromptsFromFlags},
	{"never lets a prompt become a command", (*subject).keepsPromptsFromCommands},
	{"carries a large prompt", (*subject).carriesLargePrompt},
	{"passes extra arguments on", (*subject).passesExtraArgs},
	{"acts on each permission level", (*subject).actsOnPermissions},
	{"continues sessions as it says", (*subject).continuesSessions},
	{"acts on each run option that it claims", (*subject).actsOnOptions},
	{"builds commands without side effects", (*subject).buildsPurely},
	{"gives the same bytes in a replay", (*subject).replaysExactly},
	{"asks little of the sandbox", (*subject).asksForLittle},
	{"declares its keys", (*subject).declaresKeys},
	{"reads empty output as a failure", (*subject).readsEmptyOutput},
	{"survives any output", (*subject).survivesAnyOutput},
	{"exits when its host is gone", (*subject).exitsWithHost},
}

// Check runs every check on the plugin at path and on each of its presets, with its files under scratch.
func Check(ctx context.Context, path, scratch string, logger hclog.Logger) []Result {
	options := pluginclient.Options{Logger: logger, Deadline: deadline}
	results, presets := checkRuntime(ctx, path, scratch, options)
	for i, preset := range presets {
		options.Preset = preset.ID
		more, _ := checkRuntime(ctx, path, filepath.Join(scratch, fmt.Sprint("preset-", i)), options)
		for _, result := range more {
			result.Check = preset.ID + " " + result.Check
			results = append(results, result)
		}
	}
	return results
}

func checkRuntime(ctx context.Context, path, scratch string, options pluginclient.Options) (results []Result, presets []pluginclient.Info) {
	results = []Result{{Check: "starts and shakes hands"}}
	for i, check := range checks {
		client, err := pluginclient.Start(ctx, path, options)
		if err != nil {
			results[0].Problem = err.Error()
			return results, nil
		}
		presets = client.Info.Presets
		s := &subject{Client: client, ctx: ctx, path: path, options: options, scratch: filepath.Join(scratch, fmt.Sprint(i))}
		if err = s.prepare(); err == nil {
			err = check.run(s)
		}
		client.Close()
		result := Result{Check: check.name}
		if err != nil {
			result.Problem = err.Error()
		}
		results = append(results, result)
	}
	return results, presets
}

func (s *subject) prepare() error {
	folder := func(name string) string { return filepath.Join(s.scratch, name) }
	s.setting = sdk.Context{
		Binary: filepath.Join(folder("bin"), filepath.Base(s.Info.Binary)), Env: map[string]string{"HOME": folder("home"), "PATH": folder("bin")},
		Dir: folder("project"), Timeout: time.Minute, RunDir: folder("run"), SessionDir: folder("session"),
	}
	for _, name := range []string{"bin", "home", "project", "run", "session", "inbox"} {
		if err := os.MkdirAll(folder(name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (s *subject) write(name, text string) (string, error) {
	path := filepath.Join(s.scratch, name)
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func (s *subject) describes() error {
	name := regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)
	for _, id := range append([]string{s.Info.ID}, s.Info.Aliases...) {
		if !name.MatchString(id) {
			return fmt.Errorf("the id or alias %q must be a lower-case letter followed by lower-case letters, digits, - or _", id)
		}
	}
	if !regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`).MatchString(s.Info.Version) {
		return fmt.Errorf("the version %q must be a semantic version, such as 1.0.0; the store and the locks go by it", s.Info.Version)
	}
	if id, named := strings.CutPrefix(filepath.Base(s.path), "apx-runtime-"); named && id != s.PluginID && !strings.HasPrefix(id, s.PluginID+"_") {
		return fmt.Errorf("its file is named for %q, but its id is %q; apx finds a plugin by the name apx-runtime-ID", id, s.PluginID)
	}
	return nil
}

func (s *subject) detectsMissingCLI() error {
	found, err := s.Detect(s.ctx, sdk.Context{Binary: filepath.Base(s.Info.Binary), Env: s.setting.Env})
	switch {
	case err != nil:
		return fmt.Errorf("%w; a missing CLI is an answer with a reason, not an error", err)
	case found.Found:
		return fmt.Errorf("it found %s though PATH held nothing; search the PATH in the context's environment, not the plugin's own", found.Path)
	case found.Reason == "" || found.InstallHint == "":
		return errors.New("for a missing CLI it must give a reason and an install hint")
	}
	return nil
}

// exitsWithHost starts the plugin under a shell, ends the shell, and waits for the plugin's end of a pipe to close.
func (s *subject) exitsWithHost() error {
	if s.options.Preset != "" { // the process is the plugin's
		return nil
	}
	output, pluginsEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	sockets, err := scratch.Make("/tmp")
	if err != nil {
		return err
	}
	defer sockets.Remove()
	host := exec.Command("/bin/sh", "-c", `"$0" 2>/dev/null 3>&1 & wait`, s.path)
	host.Stdout, host.SysProcAttr = pluginsEnd, &syscall.SysProcAttr{Setpgid: true}
	host.Env = []string{
		wire.Handshake.MagicCookieKey + "=" + wire.Handshake.MagicCookieValue, fmt.Sprint("PLUGIN_PROTOCOL_VERSIONS=", wire.Handshake.ProtocolVersion),
		plugin.EnvUnixSocketDir + "=" + sockets.Path, "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"),
	}
	if err := errors.Join(host.Start(), pluginsEnd.Close()); err != nil {
		return err
	}
	defer host.Wait()                                      //nolint:errcheck // it was killed
	defer syscall.Kill(-host.Process.Pid, syscall.SIGKILL) //nolint:errcheck // it may all be gone
	_ = output.SetReadDeadline(time.Now().Add(deadline))
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return fmt.Errorf("it printed no handshake: %w", err)
	}
	_ = host.Process.Kill()
	_ = output.SetReadDeadline(time.Now().Add(10 * time.Second))
	if _, err := io.Copy(io.Discard, output); err != nil {
		return errors.New("it was still running 10 seconds after its parent died; poll the parent's pid, and exit when it changes")
	}
	return nil
}
