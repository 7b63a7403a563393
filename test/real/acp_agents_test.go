//go:build real

package real

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apx-runtimes/apx/plugins/acp"
	"github.com/apx-runtimes/apx/sdk"
)

// acpAgent is a real agent behind the plugin acp.
type acpAgent struct {
	cli
	offers sdk.Description
	// read, write and shell spell a call of its tools.
	read  func(path string) string
	write func(path string) string
	shell func(command string) string
	// model is one that it takes besides its default, and requested is that one's name in a request.
	model, requested string
}

var (
	acpCopilot = withPreset("copilot", acpAgent{
		read:  func(path string) string { return callOf("view", "path", path) },
		write: func(path string) string { return callOf("create", "path", path, "file_text", "text") },
		shell: bashCall,
		model: "other-scripted", requested: "other-scripted",
	})
	acpCline = withPreset("cline", acpAgent{
		read: func(path string) string { return callOf("read_files", "files", []any{map[string]string{"path": path}}) },
		write: func(path string) string {
			return callOf("apply_patch", "input", "*** Begin Patch\n*** Add File: "+path+"\n+text\n*** End Patch")
		},
		shell: func(command string) string { return callOf("run_commands", "commands", []string{command}) },
		model: "gpt-other", requested: "gpt-other",
	})
	acpKilo = withPreset("kilo", acpAgent{
		read:  func(path string) string { return callOf("read", "filePath", path) },
		write: openCodeWrite,
		shell: bashCall,
		model: "anthropic/claude-haiku-4-5", requested: "claude-haiku-4-5",
	})
	acpPi = withPreset("pi", acpAgent{
		write: func(path string) string { return callOf("write", "path", path, "content", "text") },
		shell: bashCall,
		model: "scripted/other-scripted", requested: "other-scripted",
	})
	// acpConfigured is OpenCode as an agent that the plugin knows nothing of.
	acpConfigured = acpAgent{
		cli:    cli{id: "mine", plugin: openCode.plugin},
		offers: acp.Runtime{}.Describe(),
		write:  openCodeWrite,
		shell:  bashCall,
		model:  "anthropic/claude-haiku-4-5", requested: "claude-haiku-4-5",
	}

	acpPresets = []acpAgent{acpCopilot, acpCline, acpKilo, acpPi}
	acpAgents  = append(slices.Clone(acpPresets), acpConfigured)
)

func withPreset(id string, a acpAgent) acpAgent {
	for _, preset := range (acp.Runtime{}).Presets() {
		if preset.Describe().ID == id {
			a.cli = cli{id: id, plugin: preset.(sdk.Redirector)}
			a.offers = preset.Describe()
		}
	}
	return a
}

func bashCall(command string) string {
	return callOf("bash", "command", command, "description", "A harmless look")
}

func openCodeWrite(path string) string { return callOf("write", "filePath", path, "content", "text") }

// callOf is the directive that calls a tool with arguments given as name, value, name, value.
func callOf(tool string, pairs ...any) string {
	arguments := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		arguments[pair[0].(string)] = pair[1]
	}
	encoded, _ := json.Marshal(arguments) // strings and lists of them always can be
	return "<<tool " + tool + " " + string(encoded) + ">>"
}

func acpOffering(option sdk.Option) []acpAgent {
	return slices.DeleteFunc(slices.Clone(acpAgents), func(a acpAgent) bool { return !slices.Contains(a.offers.Options, option) })
}

func acpWithLevel(level sdk.Permission) []acpAgent {
	return slices.DeleteFunc(slices.Clone(acpAgents), func(a acpAgent) bool { return !slices.Contains(a.offers.Permissions, level) })
}

// eachAgent runs a test for some agents, each in a world of its own.
func eachAgent(t *testing.T, agents []acpAgent, test func(*testing.T, *world, acpAgent)) {
	t.Parallel()
	for _, a := range agents {
		t.Run(a.id, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.redirect(a.cli)
			w.install(nil)
			w.write("~/.apx/runtimes.toml", "[runtime.mine]\nplugin = 'acp'\nbinary = 'opencode'\nargs = ['acp']\n")
			if a.id == acpCopilot.id { // which takes seconds to unpack itself there
				w.setenv("XDG_CACHE_HOME=" + filepath.Join(workFolder, "copilot-cache"))
			}
			test(t, w, a)
		})
	}
}
