package client

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestOnlyARawPromptStartsWithASlash(t *testing.T) {
	for want, r := range map[string]sdk.Request{
		"Message:\n\n /init":           {Prompt: " /init"},
		"Message:\n\n/a\n\n---\n\nb":   {SystemPrompt: "/a", Prompt: "b"},
		"Message:\n\n/c\n\n---\n\nd":   {SystemPrompt: "/c", Prompt: "d", Options: sdk.Options{RawPrompt: true}},
		"/init \n\n---\n\nBe careful.": {SystemPrompt: "Be careful.", Prompt: "/init", Options: sdk.Options{RawPrompt: true}},
	} {
		r.Mode = sdk.ModeNew
		sdktest.Equal(t, promptText(r), want)
	}
}
