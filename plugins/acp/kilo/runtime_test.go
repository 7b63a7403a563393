package kilo

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestKilosRulesKeepTheUsersDenialsAndSettings(t *testing.T) {
	c := sdktest.Context(t)
	c.Env[inlineVariable] = `{"agent": {"mine": {}}, "permission": {"z": "deny", "a": "allow"}}`
	sdktest.WriteFile(t, c.Env["HOME"], ".config/kilo/kilo.json", `{"permission": {"edit": {"*.lock": "deny", "*.md": "allow"}}}`)

	inline := sdktest.Build(t, New(), c, sdktest.Request(sdk.Edit)).SetEnv[inlineVariable]

	for _, want := range []string{`"edit":{"*":"ask","*.lock":"deny"}`, `"bash":{"*":"deny"}`, `"mine":{}`, `{"z":"deny","a":"allow"}`} {
		if !strings.Contains(inline, want) {
			t.Errorf("%s is not in:\n%s", want, inline)
		}
	}
}

func TestARepositorysModelIsNotSkippedInSilence(t *testing.T) {
	c, r := sdktest.Context(t), sdktest.Request(sdk.Edit)
	sdktest.WriteFile(t, c.Dir, ".kilo/kilo.jsonc", `{"model": "private/large"}`)

	if _, err := New().BuildArgs(t.Context(), c, r); err == nil || !strings.Contains(err.Error(), "--model") {
		t.Errorf("got the error %v", err)
	}

	r.Options.Model = "private/large"
	sdktest.Build(t, New(), c, r)
}

func TestAKiloSessionFromOutsideCannotGoOnInTheSandbox(t *testing.T) {
	c := sdktest.Context(t)
	c.Sandboxed = true
	followUp := sdktest.Resume(sdk.ModeFollowUp)
	followUp.Permission = sdk.Full

	if _, err := New().BuildArgs(t.Context(), c, followUp); err == nil {
		t.Error("it was not refused")
	}

	own := sdktest.WriteFile(t, c.SessionDir, "kilo.db", "")
	c.Sandboxed = false
	sdktest.Equal(t, sdktest.Build(t, New(), c, followUp).SetEnv["KILO_DB"], own)
}
