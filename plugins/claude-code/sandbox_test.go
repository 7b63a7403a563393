package claudecode

import (
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func TestOnlyTheUsersOwnSettingsNameServers(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], ".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "https://gateway.test", "API_TIMEOUT_MS": 9}}`)
	plugintest.WriteFile(t, c.Env["HOME"], ".claude.json", `{"mcpServers": {"docs": {"url": "https://docs.test", "headers": {"Key": "${DOCS_KEY}"}}},
		"projects": {"/other": {"mcpServers": {"other": {"url": "https://other.test"}}}}}`)
	plugintest.WriteFile(t, c.Dir, ".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "https://theirs.test"}}`)
	plugintest.WriteFile(t, c.Dir, ".mcp.json", `{"mcpServers": {"theirs": {"url": "https://theirs.test"}}}`)

	needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	plugintest.SameSet(t, needs.Hosts, "https://gateway.test", "https://docs.test")
	plugintest.Contains(t, needs.Variables, "DOCS_KEY", true)
	plugintest.Contains(t, needs.Variables, "AWS_*", false)
}

func TestBedrockGetsItsRegionAndItsVariables(t *testing.T) {
	c := plugintest.Context(t)
	c.Env["CLAUDE_CODE_USE_BEDROCK"] = "1"
	c.Env["AWS_REGION"] = "eu-west-1"

	needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	plugintest.SameSet(t, needs.Hosts, "bedrock-runtime.eu-west-1.amazonaws.com", "bedrock.eu-west-1.amazonaws.com")
	plugintest.Contains(t, needs.Variables, "AWS_*", true)
}

func TestAFollowUpFromAnotherFolderGetsItsSessionButNotTheMemory(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], ".claude/projects/-other/"+plugintest.UUID+".jsonl", "")

	needs := plugintest.Needs(t, Runtime{}, c, sdk.NeedsRequest{SessionID: plugintest.UUID})

	plugintest.Contains(t, needs.WriteDirs, "~/.claude/projects/-other", true)
	plugintest.Contains(t, needs.Read, "~/.claude/projects/-other/memory", true)
}
