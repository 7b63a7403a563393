// Package batch runs a file of tasks through the service, and keeps which run each of them has become.
package batch

import "github.com/apx-runtimes/apx/host/internal/batch/taskfile"

// MaxTasks is how many one batch may have.
const MaxTasks = taskfile.MaxTasks

type (
	// Line is one task of a file.
	Line = taskfile.Line
	// Problems collects what is wrong with a file's lines.
	Problems = taskfile.Problems
)

// Parse reads a file whose tasks have the keys of Arguments.
func Parse(text string, problems *Problems) ([]Line, error) {
	return taskfile.Parse(text, keyTypes(), problems)
}
