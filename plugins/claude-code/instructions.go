package claudecode

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const localInstructions = "CLAUDE.local.md"

var (
	claudeFiles = []string{"CLAUDE.md", ".claude/CLAUDE.md", localInstructions}
	agentsFiles = []string{"AGENTS.md", ".claude/AGENTS.md"}
)

// lostInstructions is the text that Claude Code loads by itself and drops along with a project's settings.
// Naming the folders above with --add-dir would load it too, but would let the run change them.
func lostInstructions(c sdk.Context) (string, error) {
	folders := settings.RepositoryFolders(c)
	var text strings.Builder
	var included []string
	for _, path := range lostFiles(folders) {
		target, inside := markdownInside(folders[0], path)
		if !inside || slices.Contains(included, target) {
			continue
		}
		included = append(included, target)
		section, err := prompt.InstructionFile(c, target)
		if err != nil {
			return "", err
		}
		text.WriteString(section)
	}
	return text.String(), nil
}

// lostFiles lists where instructions may be, from the root down. One CLAUDE.md anywhere on the way hides every AGENTS.md.
func lostFiles(folders []string) (paths []string) {
	names := agentsFiles
	if slices.ContainsFunc(folders, hasClaudeFile) {
		names = claudeFiles
	}
	for i, folder := range folders {
		added := i == len(folders)-1 // --add-dir brings back the working directory's rules and CLAUDE.md
		for _, name := range names {
			if !added || filepath.Base(name) != "CLAUDE.md" {
				paths = append(paths, filepath.Join(folder, name))
			}
		}
		if !added {
			paths = append(paths, generalRules(folders[0], folder)...)
		}
	}
	return paths
}

func hasClaudeFile(folder string) bool {
	return slices.ContainsFunc(claudeFiles, func(name string) bool { return settings.Exists(filepath.Join(folder, name)) })
}

// generalRules lists a folder's rules that are not limited to certain paths.
func generalRules(root, folder string) (paths []string) {
	// Claude Code also passes over what it cannot read.
	_ = filepath.WalkDir(filepath.Join(folder, ".claude", "rules"), func(path string, _ fs.DirEntry, _ error) error {
		target, inside := markdownInside(root, path)
		if !inside {
			return nil
		}
		content, err := settings.Read(target)
		if err == nil && !limitedToPaths(content) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func limitedToPaths(rule []byte) bool {
	rest, opened := bytes.CutPrefix(rule, []byte("---"))
	header, _, closed := bytes.Cut(rest, []byte("\n---"))
	return opened && closed && bytes.Contains(header, []byte("\npaths:"))
}

// markdownInside follows links, since CLAUDE.md is often one to AGENTS.md, but only to the repository's own Markdown.
func markdownInside(root, path string) (target string, inside bool) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", false
	}
	_, inside = settings.Relative(root, target)
	return target, inside && filepath.Ext(target) == ".md"
}
