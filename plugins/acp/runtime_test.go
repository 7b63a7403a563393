package acp

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp/cline"
	"github.com/apx-runtimes/apx/plugins/acp/copilot"
	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/plugins/acp/kilo"
	"github.com/apx-runtimes/apx/plugins/acp/pi"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestConformance(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-acp") }

func TestAnAgentNeedsNoVersionAndPiNeedsBothPrograms(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["PATH"] = c.Dir
	c.Binary = sdktest.WriteFile(t, c.Dir, "agent", "#!/bin/sh\nexit 2\n")
	sdktest.Must(t, os.Chmod(c.Binary, 0o700))

	unknown, err := Runtime{}.Detect(t.Context(), c)
	sdktest.Must(t, err)
	adapterAlone, err := pi.New().Detect(t.Context(), c)
	sdktest.Must(t, err)

	sdktest.Equal(t, unknown, sdk.Detection{Found: true, Path: c.Binary})
	sdktest.Equal(t, adapterAlone.Found, false)
}

func TestCodeThatAlwaysRunsRefusesALevel(t *testing.T) {
	for _, c := range []struct {
		runtime    twoWay
		file, text string
		widest     sdk.Permission
	}{
		{copilot.New(), "project/.github/hooks/a.json", "{}", sdk.Edit},
		{copilot.New(), "project/.claude/settings.json", `{"hooks": {"Stop": []}}`, sdk.Edit},
		{copilot.New(), "project/.claude/settings.json", `{"model": "a"}`, ""},
		{copilot.New(), ".copilot/settings.json", `{"hooks": {"sessionStart": []}}`, sdk.ReadOnly},
		{cline.New(), "project/.cline/plugins/a.js", "", sdk.Edit},
		{cline.New(), "Documents/Cline/Hooks/TaskStart", "", sdk.ReadOnly},
		{cline.New(), ".cline/data/settings/cline_mcp_settings.json", `{"mcpServers": {"a": {}}}`, sdk.ReadOnly},
		{kilo.New(), ".kilo/kilo.json", `{"plugin": ["a"]}`, sdk.ReadOnly},
		{kilo.New(), ".config/kilo/tool/a.ts", "", sdk.ReadOnly},
	} {
		setting := sdktest.Context(t)
		sdktest.WriteFile(t, setting.Env["HOME"], c.file, c.text)
		for i, level := range client.EveryLevel {
			for _, setting.Sandboxed = range []bool{false, true} {
				_, err := c.runtime.BuildArgs(t.Context(), setting, sdktest.Request(level))
				if want := i <= slices.Index(client.EveryLevel, c.widest) && !setting.Sandboxed; (err != nil) != want {
					t.Errorf("%s at %s, sandboxed %v: %v", c.file, level, setting.Sandboxed, err)
				}
			}
		}
	}
}

// FuzzOutput gives each runtime any bytes as the rest of a turn, twice.
func FuzzOutput(f *testing.F) {
	for _, seed := range []string{string(Runtime{}.Sample()), asks(patches("*** Add File: a")), ranACommand, refusal(stepPrompt, `{"code":401,"data":["a"]}`)} {
		f.Add([]byte(seed))
	}
	scratch := f.TempDir()
	path := filepath.Join(scratch, "output")
	c := sdk.Context{Env: map[string]string{"HOME": scratch}, Dir: scratch, RunDir: scratch, SessionDir: scratch}
	f.Fuzz(func(t *testing.T, output []byte) {
		for _, runtime := range []twoWay{Runtime{}, copilot.New(), cline.New(), kilo.New(), pi.New()} {
			r := sdktest.Request(runtime.Describe().Permissions[0])
			r.Options.Ask = r.Permission != sdk.Full
			runs := []*exchange{prompted(t, runtime, c, r), prompted(t, runtime, c, r)}
			for _, e := range runs {
				for line := range bytes.SplitSeq(output, []byte("\n")) {
					e.says(string(line))
					e.logs(string(line))
				}
				e.note(e.talk.Stop())
			}
			if !reflect.DeepEqual(runs[0].all, runs[1].all) {
				t.Errorf("the same output gave %+v and %+v", runs[0].all, runs[1].all)
			}
			if len(runs[0].all.Questions) != len(runs[0].all.Withdrawn) {
				t.Error("a question outlived the run")
			}
			sdktest.Must(t, os.WriteFile(path, []byte(runs[0].stdout.String()), 0o600))
			result, err := runtime.ParseResult(t.Context(), runs[0].c, sdk.Outcome{End: sdk.EndExit, StdoutFile: path, StderrFile: path})
			sdktest.Must(t, err)
			sdktest.CheckFailureKind(t, result)
		}
	})
}
