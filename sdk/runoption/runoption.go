// Package runoption helps a plugin to honour [sdk.Options].
package runoption

import (
	"os"
	"path/filepath"

	"github.com/apx-runtimes/apx/sdk"
)

// MarkUsed records that the CLI was given an option, for ParseResult, which does not get the request.
// A cap that the user set in the CLI's own way ends a run in the same words, and is not apx's budget.
func MarkUsed(command *sdk.Command, option sdk.Option) {
	AddFile(command, markFile(option), []byte(option+"\n"))
}

// WasUsed tells whether BuildArgs called [MarkUsed] for this run.
func WasUsed(c sdk.Context, option sdk.Option) bool {
	_, err := os.Stat(filepath.Join(c.RunDir, markFile(option)))
	return err == nil
}

func markFile(option sdk.Option) string { return "option-" + string(option) }

// AddFile has apx write a file into the run's folder.
func AddFile(command *sdk.Command, name string, content []byte) {
	if command.Files == nil {
		command.Files = map[string][]byte{}
	}
	command.Files[name] = content
}
