package sdk

import "strings"

// InlinePrompt is the text to send to a CLI that has no flag for a system prompt: in a new session
// the system prompt, a rule and the prompt; in a follow-up, whose history has the system prompt
// already, the prompt. The result never starts with a "/" or "!" of the user's, which several CLIs
// take for a command.
func (r Request) InlinePrompt() string {
	if r.Mode == ModeNew && r.SystemPrompt != "" {
		return r.SystemPrompt + "\n\n---\n\n" + r.Prompt
	}
	if start := strings.TrimSpace(r.Prompt); strings.HasPrefix(start, "/") || strings.HasPrefix(start, "!") {
		return "Message:\n\n" + r.Prompt
	}
	return r.Prompt
}
