package codex

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/plugins/internal/plugintest"
	"github.com/apx-runtimes/apx/sdk"
)

func withOptions(level sdk.Permission, options sdk.Options, userArgs ...string) sdk.Request {
	r := plugintest.Request(level)
	r.Options = options
	r.ExtraArgs = userArgs
	return r
}

func TestOptionsReplaceTheUsersArgumentsAndPrecedeResume(t *testing.T) {
	r := withOptions(sdk.Edit, sdk.Options{Model: "b", Images: []sdk.Image{{Path: "/run/a.png"}}}, "-m", "a")
	r.Mode = sdk.ModeFollowUp
	r.SessionID = thread
	plugintest.Build(t, Runtime{}, plugintest.Context(t), r, "exec --sandbox", "--model=b --image=/run/a.png resume")
	r.Options.Images[0].Path = "/a,b/a.png"
	plugintest.CheckRefused(t, Runtime{}, plugintest.Context(t), r, "commas")
}

func TestAServersSecretsAreNotArguments(t *testing.T) {
	servers := []sdk.MCPServer{
		{Name: "a", Command: "run", Args: []string{"it's secret"}, Env: map[string]string{"KEY": "$secret"}},
		{Name: "b", URL: "http://localhost/mcp", Headers: map[string]string{"X-Key": "secret"}},
	}
	command := plugintest.Build(t, Runtime{}, plugintest.Context(t), withOptions(sdk.Edit, sdk.Options{MCPServers: servers}),
		`shell_environment_policy.set.APX_MCP_1_HEADER_0=""`)
	plugintest.Equal(t, strings.Contains(strings.Join(command.Args, " "), "secret"), false)
	plugintest.Equal(t, string(command.Files["codex-mcp-0.sh"]), "export KEY='$secret'\nexec 'run' 'it'\\''s secret'\n")
	plugintest.Equal(t, command.SetEnv["APX_MCP_1_HEADER_0"], "secret")
}

func TestServersThatCodexCannotTake(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Dir, ".codex/config.toml", `mcp_servers.theirs.command = "run"`)
	for cause, server := range map[string]sdk.MCPServer{
		"SSE":               {Name: "a", URL: "http://localhost/sse", SSE: true},
		"password or query": {Name: "a", URL: "http://localhost/mcp?key=secret"},
		"variable":          {Name: "a", Command: "run", Env: map[string]string{"A;B": ""}},
		"rename it":         {Name: "theirs", Command: "run"},
	} {
		plugintest.CheckRefused(t, Runtime{}, c, withOptions(sdk.Edit, sdk.Options{MCPServers: []sdk.MCPServer{server}}), cause)
	}
}

func TestTurnsAreReadFromTheLog(t *testing.T) {
	answer := func(turn, more string) string {
		return "2026-12-25T20:01:32Z TRACE codex_core::session::turn: post sampling token usage turn_id=" + turn + " total_usage_tokens=429 needs_follow_up=" + more + "\n"
	}
	log := `2026-12-25T20:01:32Z DEBUG session_loop{thread_id=t}: codex_core::session::handlers: Submission thread_id=t submission_id=own operation="turn_input"` + "\n" +
		answer("sub-agent", "true") + answer("own", "true") + answer("own", "true") + answer("own", "false")
	plugintest.CheckOutput(t, Runtime{}, plugintest.Context(t), plugintest.Output{Stderr: log, Exit: 1}, plugintest.Want{Events: "turn turn", Kind: sdk.KindRuntime})
}

func TestTheModelIsTheTranscriptsLast(t *testing.T) {
	c := plugintest.Context(t)
	plugintest.WriteFile(t, c.Env["HOME"], rollout, `{"type":"turn_context","payload":{"model":"a"}}`+"\n"+`{"type":"turn_context","payload":{"model":"b"}}`)
	o := plugintest.Output{Stdout: `{"type":"thread.started","thread_id":"` + thread + `"}`}
	plugintest.Equal(t, plugintest.Parse(t, Runtime{}, c, o).Model, "b")
}

func TestACommandsExitStatus(t *testing.T) {
	o := plugintest.Output{Stdout: plugintest.ReadTestdata("exit-3.stdout")}
	plugintest.Equal(t, plugintest.ToolResults(t, Runtime{}, plugintest.Context(t), o), `shell: /bin/bash -c 'echo hi; exit 3' failed(3) "hi\n"`)
}
