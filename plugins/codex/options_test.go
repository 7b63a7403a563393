package codex

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func withOptions(level sdk.Permission, options sdk.Options, userArgs ...string) sdk.Request {
	r := sdktest.Request(level)
	r.Options = options
	r.ExtraArgs = userArgs
	return r
}

func TestOptionsReplaceTheUsersArgumentsAndPrecedeResume(t *testing.T) {
	r := withOptions(sdk.Edit, sdk.Options{Model: "b", Images: []sdk.Image{{Path: "/run/a.png"}}}, "-m", "a")
	r.Mode = sdk.ModeFollowUp
	r.SessionID = thread
	sdktest.Build(t, Runtime{}, sdktest.Context(t), r, "exec --sandbox", "--model=b --image=/run/a.png resume")
	r.Options.Images[0].Path = "/a,b/a.png"
	sdktest.CheckRefused(t, Runtime{}, sdktest.Context(t), r, "commas")
}

func TestAServersSecretsAreNotArguments(t *testing.T) {
	servers := []sdk.MCPServer{
		{Name: "a", Command: "run", Args: []string{"it's secret"}, Env: map[string]string{"KEY": "$secret"}},
		{Name: "b", URL: "http://localhost/mcp", Headers: map[string]string{"X-Key": "secret"}},
	}
	command := sdktest.Build(t, Runtime{}, sdktest.Context(t), withOptions(sdk.Edit, sdk.Options{MCPServers: servers}),
		`shell_environment_policy.set.APX_MCP_1_HEADER_0=""`)
	sdktest.Equal(t, strings.Contains(strings.Join(command.Args, " "), "secret"), false)
	sdktest.Equal(t, string(command.Files["codex-mcp-0.sh"]), "export KEY='$secret'\nexec 'run' 'it'\\''s secret'\n")
	sdktest.Equal(t, command.SetEnv["APX_MCP_1_HEADER_0"], "secret")
}

func TestServersThatCodexCannotTake(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Dir, ".codex/config.toml", `mcp_servers.theirs.command = "run"`)
	for cause, server := range map[string]sdk.MCPServer{
		"SSE":               {Name: "a", URL: "http://localhost/sse", SSE: true},
		"password or query": {Name: "a", URL: "http://localhost/mcp?key=secret"},
		"variable":          {Name: "a", Command: "run", Env: map[string]string{"A;B": ""}},
		"rename it":         {Name: "theirs", Command: "run"},
	} {
		sdktest.CheckRefused(t, Runtime{}, c, withOptions(sdk.Edit, sdk.Options{MCPServers: []sdk.MCPServer{server}}), cause)
	}
}

func TestTurnsAreReadFromTheLog(t *testing.T) {
	answer := func(turn, more string) string {
		return "2026-12-25T20:01:32Z TRACE codex_core::session::turn: post sampling token usage turn_id=" + turn + " total_usage_tokens=429 needs_follow_up=" + more + "\n"
	}
	log := `2026-12-25T20:01:32Z DEBUG session_loop{thread_id=t}: codex_core::session::handlers: Submission thread_id=t submission_id=own operation="turn_input"` + "\n" +
		answer("sub-agent", "true") + answer("own", "true") + answer("own", "true") + answer("own", "false")
	sdktest.CheckOutput(t, Runtime{}, sdktest.Context(t), sdktest.Output{Stderr: log, Exit: 1}, sdktest.Want{Events: "turn turn", Kind: sdk.KindRuntime})
}

func TestTheModelIsTheTranscriptsLast(t *testing.T) {
	c := sdktest.Context(t)
	sdktest.WriteFile(t, c.Env["HOME"], rollout, `{"type":"turn_context","payload":{"model":"a"}}`+"\n"+`{"type":"turn_context","payload":{"model":"b"}}`)
	o := sdktest.Output{Stdout: `{"type":"thread.started","thread_id":"` + thread + `"}`}
	sdktest.Equal(t, sdktest.Parse(t, Runtime{}, c, o).Model, "b")
}

func TestACommandsExitStatus(t *testing.T) {
	o := sdktest.Output{Stdout: sdktest.ReadTestdata("exit-3.stdout")}
	sdktest.Equal(t, sdktest.ToolResults(t, Runtime{}, sdktest.Context(t), o), `shell: /bin/bash -c 'echo hi; exit 3' failed(3) "hi\n"`)
}
