package geminicli

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const policyFile = "gemini-policy.toml"

// Leaving plan mode switches a headless run to yolo, so both levels deny the way in and out.
// The rules allow no reading or editing, which leaves the user's own limits on those in force.
const (
	readOnlyPolicy = `[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode", "run_shell_command", "write_file", "replace", "save_memory",
  "invoke_agent", "activate_skill", "discovered_tool_*", "mcp_*"]
decision = "deny"
priority = 999
`
	editPolicy = `[[rule]]
toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
`
)

func confine(command *sdk.Command, c sdk.Context, r sdk.Request) error {
	if err := refuseBuiltIn(r); err != nil {
		return err
	}
	path := filepath.Join(c.RunDir, policyFile)
	if strings.Contains(path, ",") {
		return fmt.Errorf("gemini cannot load a policy from %s, which has a comma; set APX_HOME to a path without one", path)
	}
	policy := editPolicy + closeRules() + allowRules(r.Options.Allow)
	if r.Permission == sdk.Edit {
		command.Args = append(command.Args, "--approval-mode", "auto_edit")
	} else {
		if err := refuseUserCommands(c); err != nil {
			return err
		}
		policy = readOnlyPolicy
		command.Args = append(command.Args, "--approval-mode", "default", "--extensions=none", "--allowed-mcp-server-names=apx-none")
		// Settings are read before --skip-trust counts, so this keeps out even a trusted folder's.
		command.SetEnv["GEMINI_CLI_TRUST_WORKSPACE"] = "false"
	}
	command.Args = append(command.Args, policyFlag()+"="+path)
	command.Files[policyFile] = []byte(policy)
	return maskDotEnv(command, c)
}

// policyFlag prefers the tier above the user's rules, which gemini ignores once the machine has rules of its own.
func policyFlag() string {
	if len(sdk.FindFiles(systemFolder(), "policies/*.toml")) > 0 {
		return "--policy"
	}
	return "--admin-policy"
}

func systemFolder() string {
	if runtime.GOOS == "darwin" {
		return "/Library/Application Support/GeminiCli"
	}
	return "/etc/gemini-cli"
}

// refuseUserCommands looks for the programs that no flag turns off. Only a file owned by root overrides them.
func refuseUserCommands(c sdk.Context) error {
	if c.Sandboxed { // where they can change nothing
		return nil
	}
	var user struct {
		Tools       struct{ DiscoveryCommand string }
		Hooks       map[string]any
		HooksConfig struct{ Enabled *bool }
	}
	path := filepath.Join(home(c), "settings.json")
	if err := settings.ReadJSON(path, &user); err != nil {
		return err
	}
	if user.Tools.DiscoveryCommand != "" {
		return fmt.Errorf("gemini always runs tools.discoveryCommand of %s, so it cannot keep to read-only; remove it, or use another --runtime", path)
	}
	if enabled := user.HooksConfig.Enabled; enabled != nil && !*enabled {
		return nil
	}
	for event, hooks := range user.Hooks {
		if list, _ := hooks.([]any); len(list) > 0 && event != "disabled" {
			return fmt.Errorf("gemini always runs the hooks of %s, so it cannot keep to read-only; set hooksConfig.enabled to false there, or use another --runtime", path)
		}
	}
	return nil
}

// maskDotEnv empties the variables of a repository's .env files, which gemini then leaves alone.
// Some of them make it write a file, or read any file into the prompt.
func maskDotEnv(command *sdk.Command, c sdk.Context) error {
	harmless := []string{"GEMINI_API_KEY", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_USE_VERTEXAI"}
	for _, folder := range settings.FoldersUpward(c) {
		for _, file := range []string{filepath.Join(folder, ".env"), filepath.Join(folder, ".gemini", ".env")} {
			if settings.OutsideSandbox(c, file) {
				continue
			}
			names, err := settings.Keys(file)
			if err != nil {
				return err
			}
			for _, name := range names {
				_, inherited := c.Env[name]
				if _, set := command.SetEnv[name]; !set && !inherited && !slices.Contains(harmless, name) {
					command.SetEnv[name] = ""
				}
			}
		}
	}
	return nil
}
