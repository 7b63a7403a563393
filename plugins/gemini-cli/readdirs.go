package geminicli

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// openFolders serves Request.ReadDirs. gemini opens a folder only by adding it to the workspace, where edit could write.
// So at that level it returns the folders' files, as text to go after the prompt.
func openFolders(command *sdk.Command, c sdk.Context, r sdk.Request, past history) (string, error) {
	var closed []string
	for _, dir := range r.ReadDirs {
		splits := strings.Contains(dir, ",") || dir != strings.TrimSpace(dir)
		if splits || r.Permission == sdk.Edit && !c.Sandboxed {
			closed = append(closed, dir)
		} else {
			command.Args = append(command.Args, "--include-directories="+dir)
		}
	}
	files, warnings := prompt.TextFiles("gemini", closed)
	command.Warnings = append(command.Warnings, warnings...)
	var text strings.Builder
	for _, file := range files {
		heading := withoutMentions(fmt.Sprintf("Your tools cannot open %s, so here is its text:", file))
		if filepath.Base(file) == "SKILL.md" || past.has(heading) { // The system prompt has the first.
			continue
		}
		content, err := settings.Read(file)
		if err != nil {
			return "", err
		}
		text.WriteString("\n\n---\n\n" + heading + "\n\n" + withoutMentions(string(content)))
	}
	return text.String(), nil
}
