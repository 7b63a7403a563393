package geminicli

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
)

// anyArguments matches the rest of a command that may have arguments, in the JSON string that gemini matches against.
// gemini refuses a pattern with a repetition inside another, so this cannot tell quoted text from plain, and bans the shell's
// operators in both. It spares what a test filter such as 'A|B$' needs: gemini itself judges each command of a pipeline.
const anyArguments = `("| ([^;&|<>$\x60"\\]|\\["\\]|\|\w|\$')*")`

// These match parts of a command in that JSON string, where the shell's " is \" and its \ is \\.
const (
	plainWords = `[\w ./:=,@%-]*`
	// singleQuoted takes '\'' for an apostrophe.
	singleQuoted = `'([^'"\\]|\\.|'\\\\'')*'`
	// doubleQuoted takes what a backslash escapes, and a $ that can start no command and assign nothing.
	doubleQuoted = `\\"([^"\\$\x60]|\\[nt]|\\\\[^"\\]|\\\\\\.|\$[\w ])*\\"`
)

// closeRules let one apx session close through, with one quoted text at most. Each kind of quote has a rule of its own,
// which keeps repetitions out of each other.
func closeRules() string {
	var rules strings.Builder
	rules.WriteString(allowRule(prompt.CloseCommand + `"`))
	for _, quoted := range []string{"", singleQuoted + plainWords, doubleQuoted + plainWords} {
		rules.WriteString(allowRule(prompt.CloseCommand + " " + plainWords + quoted + `"`))
	}
	return rules.String()
}

func allowRules(allowed []sdk.AllowedCommand) string {
	var rules strings.Builder
	for _, command := range allowed {
		pattern := regexp.QuoteMeta(strings.Join(command.Words, " "))
		if command.More {
			pattern += anyArguments
		} else {
			pattern += `"` // the end of the JSON string
		}
		rules.WriteString(allowRule(pattern))
	}
	return rules.String()
}

// allowRule needs a pattern for a whole line. gemini's own commandPrefix would let the rest of the line redirect to any file,
// or set PATH for the command after it.
func allowRule(pattern string) string {
	return fmt.Sprintf("\n[[rule]]\ntoolName = \"run_shell_command\"\ncommandRegex = %q\ndecision = \"allow\"\npriority = 998\n", pattern)
}
