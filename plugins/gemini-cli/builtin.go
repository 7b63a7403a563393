package geminicli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// builtIns are the /commands of Gemini CLI 0.72.0's BuiltinCommandLoader, with their other names.
const builtIns = `about agents auth background bg bug bug-memory chat checkpoint clear commands compact compress copy corgi dir directory
	docs editor exit export-session extensions footer gemma help hooks ide init mcp memory model new oncall permissions plan policies
	privacy profile quit restore resume rewind settings setup-github shortcuts skills stats statusline summarize tasks terminal-setup
	theme tools upgrade usage vim voice`

// refuseBuiltIn keeps a raw prompt to its level. The policy covers a custom /command, but not gemini's own: /init writes a file.
func refuseBuiltIn(r sdk.Request) error {
	if !r.Options.RawPrompt {
		return nil
	}
	match := regexp.MustCompile(`^/[^\w/*]*([\w:/.-]+)`).FindStringSubmatch(strings.TrimSpace(r.Prompt))
	if match != nil && slices.Contains(strings.Fields(builtIns), match[1]) {
		return fmt.Errorf("gemini's own /%s obeys no policy, so it cannot keep to %s; use --permission full", match[1], r.Permission)
	}
	return nil
}
