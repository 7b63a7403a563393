package geminicli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// anyArguments matches what may follow an allowed command: plain characters, and quoted text in which the shell expands nothing.
// gemini matches a command as a JSON string, where a double quote or a backslash has a backslash before it.
const anyArguments = `(?: (?:[^;&|<>()$\x60'"\\]|'(?:[^'"\\]|\\.)*'|\\"[^"\\$\x60]*\\")*)?`

// allowRules match whole command lines. gemini's own commandPrefix would judge the parts of a line one by one, and cannot
// tell a command that takes no more arguments.
func allowRules(allowed []sdk.AllowedCommand) string {
	var rules strings.Builder
	for _, command := range allowed {
		pattern := regexp.QuoteMeta(strings.Join(command.Words, " "))
		if command.More {
			pattern += anyArguments
		}
		pattern += `"` // the end of the JSON string
		fmt.Fprintf(&rules, "\n[[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = %q\ndecision = \"allow\"\npriority = 998\n", pattern)
	}
	return rules.String()
}
