package claudecode

import (
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
)

var tools = claudefamily.Tools{Answer: "StructuredOutput", ExitCode: exitCode}

// exitCode reads the line that begins the output of a command that failed.
func exitCode(tool, output string, isError bool) int {
	firstLine, _, _ := strings.Cut(output, "\n")
	number, found := strings.CutPrefix(firstLine, "Exit code ")
	if tool != "Bash" || !isError || !found {
		return 0
	}
	code, _ := strconv.Atoi(number) // 0 if it is no number
	return code
}
