package qwencode

import (
	"regexp"
	"strconv"
	"sync"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
)

var tools = claudefamily.Tools{Answer: "structured_output", ExitCode: exitCode}

var (
	// failedStatus is in the account of a command that failed, after the command's own output.
	failedStatus = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^.*\nExit Code: (\d+)\nSignal: `) })
	// silentStatus is all that is shown of a silent command whose status qwen takes for no error, such as grep's 1.
	silentStatus = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^Command exited with code: (\d+)$`) })
)

func exitCode(tool, output string, isError bool) int {
	if tool != "run_shell_command" {
		return 0
	}
	pattern := silentStatus()
	if isError {
		pattern = failedStatus()
	}
	match := pattern.FindStringSubmatch(output)
	if match == nil {
		return 0
	}
	code, _ := strconv.Atoi(match[1]) // digits
	return code
}
