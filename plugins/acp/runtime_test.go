package acp

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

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
	adapterAlone, err := newPi().Detect(t.Context(), c)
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
		{newCopilot(), "project/.github/hooks/a.json", "{}", sdk.Edit},
		{newCopilot(), "project/.claude/settings.json", `{"hooks": {"Stop": []}}`, sdk.Edit},
		{newCopilot(), "project/.claude/settings.json", `{"model": "a"}`, ""},
		{newCopilot(), ".copilot/settings.json", `{"hooks": {"sessionStart": []}}`, sdk.ReadOnly},
		{newCline(), "project/.cline/plugins/a.js", "", sdk.Edit},
		{newCline(), "Documents/Cline/Hooks/TaskStart", "", sdk.ReadOnly},
		{newCline(), ".cline/data/settings/cline_mcp_settings.json", `{"mcpServers": {"a": {}}}`, sdk.ReadOnly},
		{newKilo(), ".kilo/kilo.json", `{"plugin": ["a"]}`, sdk.ReadOnly},
		{newKilo(), ".config/kilo/tool/a.ts", "", sdk.ReadOnly},
	} {
		setting := sdktest.Context(t)
		sdktest.WriteFile(t, setting.Env["HOME"], c.file, c.text)
		for i, level := range everyLevel {
			for _, setting.Sandboxed = range []bool{false, true} {
				_, err := c.runtime.BuildArgs(t.Context(), setting, sdktest.Request(level))
				if want := i <= slices.Index(everyLevel, c.widest) && !setting.Sandboxed; (err != nil) != want {
					t.Errorf("%s at %s, sandboxed %v: %v", c.file, level, setting.Sandboxed, err)
				}
			}
		}
	}
}

func TestWhatWouldSkipTheQuestionIsRefused(t *testing.T) {
	c := sdktest.Context(t)
	refuses := func(change func(*sdk.Request)) {
		t.Helper()
		r := sdktest.Request(sdk.ReadOnly)
		r.Options.Ask = true
		change(&r)
		if _, err := newCopilot().BuildArgs(t.Context(), c, r); err == nil || !strings.Contains(err.Error(), "cannot keep to "+string(r.Permission)) {
			t.Errorf("got the error %v", err)
		}
	}

	refuses(func(r *sdk.Request) { r.ExtraArgs = []string{"--allow-tool=write"} })
	refuses(func(r *sdk.Request) { r.Prompt, r.Options.RawPrompt = "/allow-all", true })
	sdktest.WriteFile(t, c.Env["HOME"], ".copilot/permissions-config.json",
		`{"locations": {"`+c.Dir+`": {"tool_approvals": [{"kind": "write"}], "allowed_directories": ["/other"]}}}`)
	refuses(func(*sdk.Request) {})
	refuses(func(r *sdk.Request) { r.Permission = sdk.Edit })

	c.Dir = t.TempDir()
	begin(t, newCopilot(), c, sdktest.Request(sdk.Edit))
}

func TestAServerCannotHaveTheNameOfCopilotsShell(t *testing.T) {
	r := sdktest.Request(sdk.Edit)
	r.Options.MCPServers = []sdk.MCPServer{{Name: "shell", Command: "a"}}

	if _, err := newCopilot().BuildArgs(t.Context(), sdktest.Context(t), r); err == nil {
		t.Error("it was not refused")
	}
}

func TestKilosRulesKeepTheUsersDenialsAndSettings(t *testing.T) {
	c := sdktest.Context(t)
	c.Env[kiloInline] = `{"agent": {"mine": {}}, "permission": {"z": "deny", "a": "allow"}}`
	sdktest.WriteFile(t, c.Env["HOME"], ".config/kilo/kilo.json", `{"permission": {"edit": {"*.lock": "deny", "*.md": "allow"}}}`)

	inline := begin(t, newKilo(), c, sdktest.Request(sdk.Edit)).command.SetEnv[kiloInline]

	wantIn(t, inline, `"edit":{"*":"ask","*.lock":"deny"}`, `"bash":{"*":"deny"}`, `"mine":{}`, `{"z":"deny","a":"allow"}`)
}

// FuzzOutput gives each runtime any bytes as the rest of a turn, twice.
func FuzzOutput(f *testing.F) {
	for _, seed := range []string{sample, asks(patches("*** Add File: a")), ranACommand, refusal(stepPrompt, `{"code":401,"data":["a"]}`)} {
		f.Add([]byte(seed))
	}
	scratch := f.TempDir()
	path := filepath.Join(scratch, "output")
	c := sdk.Context{Env: map[string]string{"HOME": scratch}, Dir: scratch, RunDir: scratch, SessionDir: scratch}
	f.Fuzz(func(t *testing.T, output []byte) {
		for _, runtime := range []twoWay{Runtime{}, newCopilot(), newCline(), newKilo(), newPi()} {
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
