package acp

import (
	"maps"
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp/cline"
	"github.com/apx-runtimes/apx/plugins/acp/copilot"
	"github.com/apx-runtimes/apx/plugins/acp/kilo"
	"github.com/apx-runtimes/apx/plugins/acp/pi"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestTheUsersChoiceDecidesWhichHostsEnterTheSandbox(t *testing.T) {
	const (
		clineFile = ".cline/data/settings/providers.json"
		clines    = `{"providers": {"mine": {"settings": {"baseUrl": "https://mine.test"}}}}`
		kilos     = `{"provider": {"mine": {"options": {"baseURL": "https://mine.test"}}}}`
		pis       = `{"providers": {"mine": {"baseUrl": "https://mine.test"}}}`
	)
	for _, c := range []struct {
		runtime           sdk.Sandboxer
		env               map[string]string
		file, text, model string
		hosts             []string
	}{
		{runtime: copilot.New(), hosts: []string{"api.github.com", "*.githubcopilot.com"}},
		{runtime: copilot.New(), env: map[string]string{"COPILOT_PROVIDER_BASE_URL": "https://mine.test"}, hosts: []string{"https://mine.test"}},
		{runtime: cline.New(), file: clineFile, text: clines, hosts: []string{"api.cline.bot"}},
		{runtime: cline.New(), file: clineFile, text: clines, env: map[string]string{"CLINE_PROVIDER": "mine"}, hosts: []string{"https://mine.test"}},
		{runtime: kilo.New(), file: "project/kilo.json", text: kilos, model: "mine/m"},
		{runtime: kilo.New(), file: ".config/kilo/kilo.json", text: kilos, model: "mine/m", hosts: []string{"https://mine.test"}},
		{runtime: kilo.New(), hosts: []string{"api.kilo.ai"}},
		{runtime: pi.New(), file: ".pi/agent/models.json", text: pis, model: "mine/m", hosts: []string{"https://mine.test"}},
		{runtime: pi.New(), file: ".pi/agent/settings.json", text: `{"defaultProvider": "groq"}`, hosts: []string{"api.groq.com"}},
	} {
		setting := sdktest.Context(t)
		maps.Copy(setting.Env, c.env)
		if c.file != "" {
			sdktest.WriteFile(t, setting.Env["HOME"], c.file, c.text)
		}

		needs, err := c.runtime.SandboxNeeds(t.Context(), setting, sdk.NeedsRequest{Model: c.model})

		sdktest.Must(t, err)
		sdktest.SameSet(t, needs.Hosts, c.hosts...)
		for _, name := range []string{".claude", ".cline", ".kilo", ".pi"} {
			sdktest.Contains(t, needs.Guard, name, true)
		}
	}
}
