package qwencode

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/apx-runtimes/apx/plugins/internal/claudefamily"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const (
	schemaFile = "qwen-schema.json"
	mcpFile    = "qwen-mcp.json"
	// exitTurnLimit is the status after the last turn that --max-session-turns allows.
	exitTurnLimit = 53
	// schemaIgnored begins the error for a reply that did not come through the answer tool.
	schemaIgnored = "Model produced plain text instead of calling the structured_output tool"
)

// addOptions returns the user's arguments without those that an option replaces: qwen fails on a flag that it gets twice.
func addOptions(command *sdk.Command, c sdk.Context, r sdk.Request) (extraArgs []string, err error) {
	o := r.Options
	extraArgs = r.ExtraArgs
	if o.Model != "" {
		command.Args = append(command.Args, "--model="+o.Model)
		extraArgs = settings.WithoutFlag(extraArgs, "--model", "-m")
	}
	if schema := runoption.ToolSchema(o.Schema); schema != nil {
		command.Files[schemaFile] = schema
		command.Args = append(command.Args, "--json-schema=@"+filepath.Join(c.RunDir, schemaFile))
		extraArgs = settings.WithoutFlag(extraArgs, "--json-schema")
		runoption.MarkUsed(command, sdk.OptionSchema)
	}
	if o.MaxTurns > 0 {
		command.Args = append(command.Args, "--max-session-turns="+strconv.Itoa(o.MaxTurns))
		extraArgs = settings.WithoutFlag(extraArgs, "--max-session-turns")
		runoption.MarkUsed(command, sdk.OptionMaxTurns)
	}
	if name := prompt.SlashCommand(r); name != "" && confined(r) {
		return nil, fmt.Errorf("qwen's commands can do more than %s allows, such as change its settings; use --permission full for /%s", r.Permission, name)
	}
	return extraArgs, addServers(command, c, r)
}

type mcpServer struct {
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	HTTPURL string            `json:"httpUrl,omitempty"`
	SSEURL  string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// AlwaysLoad offers the tools at once. Otherwise the model has to search for them.
	AlwaysLoad bool `json:"alwaysLoadTools"`
}

func addServers(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	if len(r.Options.MCPServers) == 0 {
		return nil
	}
	if confined(r) {
		return errors.New("qwen starts MCP servers only in a folder that it trusts, and then also obeys the repository's settings; " +
			"use --permission full, or another --runtime")
	}
	if len(settings.WithoutFlag(r.ExtraArgs, "--mcp-config")) < len(r.ExtraArgs) {
		return errors.New("qwen takes only one --mcp-config, and your arguments have one; move its servers to the file of --mcp")
	}
	byName := map[string]mcpServer{}
	for _, s := range r.Options.MCPServers {
		server := mcpServer{Command: s.Command, Args: s.Args, Env: s.Env, Headers: s.Headers, AlwaysLoad: true}
		if s.SSE {
			server.SSEURL = s.URL
		} else {
			server.HTTPURL = s.URL
		}
		byName[s.Name] = server
	}
	config, err := json.Marshal(map[string]any{"mcpServers": byName})
	if err != nil {
		return fmt.Errorf("encode the MCP servers: %w", err)
	}
	command.Files[mcpFile] = config
	claudefamily.NoteServers(command, r.Options.MCPServers)
	command.Args = append(command.Args, "--mcp-config="+filepath.Join(c.RunDir, mcpFile))
	return nil
}
