package opencode

import (
	"context"

	"github.com/apx-runtimes/apx/plugins/internal/opencodefamily"
	"github.com/apx-runtimes/apx/sdk"
)

func (Runtime) Redirect(_ context.Context, c sdk.Context, m sdk.ScriptedModel) (sdk.Redirection, error) {
	return opencodefamily.Redirect("opencode", "", c, m), nil
}
