package cline

import (
	"context"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
)

func (Runtime) Redirect(_ context.Context, _ sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	const provider = "openai-compatible"
	providers := client.Object{"version": 1, "lastUsedProvider": provider, "providers": client.Object{provider: client.Object{
		"settings":    client.Object{"provider": provider, "apiKey": scripted.Key, "baseUrl": m.URL + scripted.BriefWaits + "/v1"},
		"updatedAt":   "2026-01-01T00:00:00.000Z",
		"tokenSource": "manual",
	}}}
	return sdk.Redirection{
		Env:   map[string]string{"CLINE_NO_AUTO_UPDATE": "1", "CLINE_PROVIDER": provider, "CLINE_API_KEY": scripted.Key},
		Files: map[string][]byte{".cline/data/settings/providers.json": client.Encode(providers)},
		Writes: []sdk.Answer{
			scripted.Call("apply_patch", "input", "*** Begin Patch\n*** Add File: "+m.File+"\n+"+m.Text+"\n*** End Patch"),
			{Tool: "run_commands", Arguments: string(client.Encode(client.Object{"commands": []string{scripted.WriteCommand(m)}}))},
		},
	}, nil
}
