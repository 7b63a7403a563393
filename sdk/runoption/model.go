package runoption

import (
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// ModelAndExtraArgs returns --model for the run's model, and the user's arguments without theirs, which may go by these aliases.
func ModelAndExtraArgs(r sdk.Request, aliases ...string) []string {
	if r.Options.Model == "" {
		return r.ExtraArgs
	}
	others := settings.WithoutFlag(r.ExtraArgs, append(aliases, "--model")...)
	return append([]string{"--model=" + r.Options.Model}, others...)
}
