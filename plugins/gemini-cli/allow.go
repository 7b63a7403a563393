package geminicli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// anyArguments matches the rest of a command that may have arguments, in the JSON string that gemini matches against.
// gemini refuses a pattern with a repetition inside another, so this cannot tell quoted text from plain, and bans the shell's
// operators in both. It spares what a test filter such as 'A|B$' needs: gemini itself judges each command of a pipeline.
const anyArguments = `("| ([^;&|<>$\x60"\\]|\\["\\]|\|\w|\$')*")`

// allowRules match whole command lines. gemini's own commandPrefix looks only at how a command starts, and so cannot tell one
// that takes no more arguments.
func allowRules(allowed []sdk.AllowedCommand) string {
	var rules strings.Builder
	for _, command := range allowed {
		pattern := regexp.QuoteMeta(strings.Join(command.Words, " "))
		if command.More {
			pattern += anyArguments
		} else {
			pattern += `"` // the end of the JSON string
		}
		fmt.Fprintf(&rules, "\n[[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = %q\ndecision = \"allow\"\npriority = 998\n", pattern)
	}
	return rules.String()
}
