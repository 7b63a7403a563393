package codex

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/runoption"
	"github.com/apx-runtimes/apx/sdk/settings"
)

const schemaFile = "codex-schema.json"

// withoutReplacedArgs drops the user's arguments that an option replaces: codex fails on a flag that it gets twice.
func withoutReplacedArgs(r sdk.Request) []string {
	args := r.ExtraArgs
	if r.Options.Model != "" {
		args = settings.WithoutFlag(args, "--model", "-m")
	}
	if r.Options.Schema != nil {
		args = settings.WithoutFlag(args, "--output-schema")
	}
	return args
}

// addOptions must come before the word "resume".
func addOptions(command *sdk.Command, c sdk.Context, o sdk.Options) error {
	if o.Model != "" {
		command.Args = append(command.Args, "--model="+o.Model)
	}
	if schema := runoption.StrictSchema(o.Schema); schema != nil {
		runoption.AddFile(command, schemaFile, schema)
		command.Args = append(command.Args, "--output-schema="+filepath.Join(c.RunDir, schemaFile))
	}
	for _, image := range o.Images {
		if strings.Contains(image.Path, ",") { // it would drop the image and say nothing
			return fmt.Errorf("codex cannot attach %s, since it splits a path at commas; move apx's home, or use another --runtime", image.Path)
		}
		command.Args = append(command.Args, "--image="+image.Path)
	}
	if len(o.Allow) > 0 {
		allowCommands(command, c, o.Allow)
	}
	if o.MaxTurns > 0 {
		addLog(command, c, turnLog)
	}
	if o.Usage {
		addLog(command, c, usageLog+"=info")
	}
	return addServers(command, c, o.MCPServers)
}

// allowCommands has no rule to add, since every command already runs in the sandbox. But Go cannot build there, because
// its cache is read-only. It gets one in the temporary folder: with the user's own, the model could plant code in later builds.
func allowCommands(command *sdk.Command, c sdk.Context, allowed []sdk.AllowedCommand) {
	setForCommands(command, "GOCACHE", goCache(c))
	runoption.MarkUsed(command, sdk.OptionAllow)
	var names []string
	for _, one := range allowed {
		names = append(names, "`"+strings.Join(one.Words, " ")+"`")
	}
	command.Warnings = append(command.Warnings, "codex runs "+strings.Join(names, " and ")+
		" in its sandbox, like any command: with no network, and writing only in the project and the temporary folder")
}

// setForCommands sets a variable for the model's commands, and not for codex itself.
func setForCommands(command *sdk.Command, name, value string) {
	command.Args = append(command.Args, "-c", "shell_environment_policy.set."+name+"="+tomlString(value))
}

func setEnv(command *sdk.Command, name, value string) {
	if command.SetEnv == nil {
		command.SetEnv = map[string]string{}
	}
	command.SetEnv[name] = value
}

func tomlString(text string) string {
	quoted, _ := json.Marshal(text) // a JSON string is a TOML one
	return string(quoted)
}
