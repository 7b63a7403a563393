package kilo

import (
	"context"

	"github.com/apx-runtimes/apx/plugins/internal/opencodefamily"
	"github.com/apx-runtimes/apx/sdk"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	redirection := opencodefamily.Redirect("kilo", `"small_model": "anthropic/scripted",`, c, m)
	redirection.Env["KILO_TELEMETRY_LEVEL"] = "off"
	return redirection, nil
}
