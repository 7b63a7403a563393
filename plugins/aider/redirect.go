package aider

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/scripted"
	"github.com/apx-runtimes/apx/sdk/settings"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	config := "model: openai/scripted\n" +
		"openai-api-base: " + m.URL + "/v1\n" +
		"openai-api-key: " + scripted.Key + "\n" +
		"check-update: false\n" +
		"analytics: false\n"
	// aider downloads a price list for a model that it has no facts about.
	const metadata = `{"openai/scripted": {
		"litellm_provider": "openai", "mode": "chat", "max_input_tokens": 1000000, "max_output_tokens": 8000,
		"input_cost_per_token": 0.000002, "output_cost_per_token": 0.00001
	}}`
	env := map[string]string{
		"LITELLM_LOCAL_MODEL_COST_MAP": "True", // or its model library downloads that list too
		"PYTHONUSERBASE":               userBase(c),
	}
	if path := c.Env["PYTHONPATH"]; path != "" {
		env["PYTHONPATH"] = path
	}
	return sdk.Redirection{
		Env: env,
		Files: map[string][]byte{
			".aider.conf.yml":            []byte(config),
			".aider.model.metadata.json": []byte(metadata),
		},
		// A model that aider does not know edits by listing whole files.
		Writes:          []sdk.Answer{{Text: m.File + "\n```\n" + m.Text + "\n```\n"}},
		EstimatesTokens: true,
	}, nil
}

// userBase is where pip install --user puts packages. Python would look for them under the throwaway home.
func userBase(c sdk.Context) string {
	base := filepath.Join(c.Env["HOME"], ".local")
	if _, inside := settings.Relative(filepath.Join(c.Env["HOME"], "Library", "Python"), c.Binary); inside { // macOS has one for each version
		base = filepath.Dir(filepath.Dir(c.Binary))
	}
	return cmp.Or(c.Env["PYTHONUSERBASE"], base)
}
