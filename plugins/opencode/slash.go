package opencode

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// slashCommand is a raw prompt such as "/review the parser". `opencode run` expands one only if it gets the name as a flag.
type slashCommand struct {
	Name string `json:"name"`
	// SystemPromptFile is for the companion to put in front of the expanded text. Among the arguments, a !`command` in it would run.
	SystemPromptFile string `json:"systemPromptFile,omitempty"`
	// Model wins over the command's own.
	Model string `json:"model,omitempty"`

	arguments string
}

// findSlashCommand returns nil for a prompt that is plain text.
func findSlashCommand(r sdk.Request) *slashCommand {
	if !r.Options.RawPrompt {
		return nil
	}
	match := regexp.MustCompile(`(?s)^/(\w\S*)\s*(.*)`).FindStringSubmatch(strings.TrimSpace(r.Prompt))
	if match == nil {
		return nil
	}
	slash := &slashCommand{Name: match[1], Model: r.Options.Model, arguments: match[2]}
	if r.Mode == sdk.ModeNew && r.SystemPrompt != "" {
		slash.SystemPromptFile = r.SystemPromptFile
	}
	return slash
}

// addPrompt sends the prompt on stdin. As an argument, it would be wrapped in quotes.
func addPrompt(command *sdk.Command, r sdk.Request) error {
	slash := findSlashCommand(r)
	if slash == nil {
		command.Stdin = []byte(r.InlinePrompt())
		return nil
	}
	if r.Permission != sdk.Full {
		return fmt.Errorf("a /command of opencode's can use the shell and choose its own agent, so /%s cannot keep to %s; use --permission full",
			slash.Name, r.Permission)
	}
	command.Args = append(command.Args, "--command="+slash.Name)
	command.Stdin = []byte(slash.arguments)
	return nil
}
