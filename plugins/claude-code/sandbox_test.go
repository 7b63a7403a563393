package claudecode

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestOnlyTheUsersOwnSettingsNameServers(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "https://gateway.test", "API_TIMEOUT_MS": 9}}`)
	sdktest.WriteFile(t, c.Env["HOME"], ".claude.json", `{"mcpServers": {"docs": {"url": "https://docs.test", "headers": {"Key": "${DOCS_KEY}"}}},
		"projects": {"/other": {"mcpServers": {"other": {"url": "https://other.test"}}}}}`)
	sdktest.WriteFile(t, c.Dir, ".claude/settings.json", `{"env": {"ANTHROPIC_BASE_URL": "https://theirs.test"}}`)
	sdktest.WriteFile(t, c.Dir, ".mcp.json", `{"mcpServers": {"theirs": {"url": "https://theirs.test"}}}`)

	needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	sdktest.SameSet(t, needs.Hosts, "https://gateway.test", "https://docs.test")
	sdktest.Contains(t, needs.Variables, "DOCS_KEY", true)
	sdktest.Contains(t, needs.Variables, "AWS_*", false)
}

func TestBedrockGetsItsRegionAndItsVariables(t *testing.T) {
	c := sdktest.Context(t)
	c.Env["CLAUDE_CODE_USE_BEDROCK"] = "1"
	c.Env["AWS_REGION"] = "eu-west-1"

	needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{})

	sdktest.SameSet(t, needs.Hosts, "bedrock-runtime.eu-west-1.amazonaws.com", "bedrock.eu-west-1.amazonaws.com")
	sdktest.Contains(t, needs.Variables, "AWS_*", true)
}

func TestAFollowUpFromAnotherFolderGetsItsSessionButNotTheMemory(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], ".claude/projects/-other/"+sdktest.UUID+".jsonl", "")

	needs := sdktest.Needs(t, Runtime{}, c, sdk.NeedsRequest{SessionID: sdktest.UUID})

	sdktest.Contains(t, needs.WriteDirs, "~/.claude/projects/-other", true)
	sdktest.Contains(t, needs.Read, "~/.claude/projects/-other/memory", true)
}
