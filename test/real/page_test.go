//go:build real

package real

import "testing"

// These are the commands that people know from the Node APX's manual, word for word.
func TestTheNodeAPXsCommandsWorkAsWritten(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.succeed("", "sh", "-c", "apx agent add cody && apx agent add sofia")
	output := w.succeed("", "sh", "-ec", `
		apx run cody --runtime codex "Refactor parseAgentsMd to use a state machine" --timeout 600
		apx run sofia --runtime opencode "Add JSDoc to every exported function in lib/"
		apx run reviewer --runtime claude-code "Review the diff in src/ for memory leaks"
		apx run reviewer --runtime claude-code 'Review this diff' --project project
		apx session list reviewer
		id=$(apx session list reviewer | awk 'NR == 2 { print $1 }')
		apx session resume "$id" --summary
		apx session get "$id" --full`)
	wantAll(t, "stderr", output.stderr, "• injecting reviewer's system prompt into claude-code", "• project: project (#1)   cwd: ~/project", "# claude-code | exit 0 | session: ~/.claude/projects/")
	wantAll(t, "stdout", output.stdout, "reviewer  claude-code  completed", "- Review this diff", `"type":"assistant"`)
}

// It starts every CLI at once, and each has only so long to answer, so no other test runs beside it.
func TestTheNodeAPXsEnvDetectFindsTheCLIs(t *testing.T) {
	w := newWorld(t)
	wantAll(t, "env detect", w.succeed("", "apx", "env", "detect").stdout,
		"RUNTIME:\n", "✓ copilot        copilot        1.", "✓ aider          aider          0.", "✓ claude-code    claude         2.", "· cursor-agent   cursor-agent   (not found)\n", "✓ gemini-cli     gemini         0.", "\nENGINE:\n", "\nTOOL:\n✓ git ")
}
