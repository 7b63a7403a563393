package aider

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// A project's settings could choose where the user's key is sent, and put the user's other files in the chat. This file
// refuses both. The sandbox needs none of it, since neither the key nor those files are there.

// providers begin the variables from which aider's model library takes an address. The list is that of the litellm which
// aider 0.86.2 pins. A pattern for any name would refuse the settings of the project's own program.
const providers = `A2A|AI21|AIML|ALEPH_ALPHA|AMAZON_NOVA|ANTHROPIC|ANYSCALE|ARK|AZURE|BASETEN|CEREBRAS|CHATGPT|CLOUDFLARE|CODESTRAL|COHERE|` +
	`COMETAPI|DASHSCOPE|DATABRICKS|DATAROBOT|DEEPINFRA|DEEPSEEK|DOCKER_MODEL_RUNNER|EMPOWER|FEATHERLESS|FIREWORKS|FRIENDLI|GALADRIEL|GEMINI|` +
	`GIGACHAT|GITHUB|GRADIENT_AI|GROQ|HEROKU|HF|HOSTED_VLLM|HUGGINGFACE|HYPERBOLIC|LAMBDA|LANGGRAPH|LEMONADE|LITELLM_PROXY|LLAMA|LLAMAFILE|` +
	`LM_STUDIO|MANUS|MARITALK|MINIMAX|MISTRAL|MOONSHOT|MORPH|NEBIUS|NLP_CLOUD|NOVITA|NSCALE|NVIDIA_NIM|OLLAMA|OPENAI|OPENROUTER|OVHCLOUD|` +
	`PERPLEXITY|PREDIBASE|RAGFLOW|REPLICATE|SAMBANOVA|TOGETHER_AI|V0|VERCEL_AI_GATEWAY|VERTEX|VERTEXAI|VLLM|VOLCENGINE|WANDB|WATSONX|XAI|` +
	`XINFERENCE|ZAI`

var (
	// routes matches a variable that chooses an address, a proxy, or whose certificates count.
	routes = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^((` + providers + `)_((AI|AZURE|CHATGPT|LIKE|COPILOT)_)?API_BASE|(ANTHROPIC|COMETAPI|OPENAI)_BASE_URL|` +
			`AWS_BEDROCK_RUNTIME_ENDPOINT|AWS_ENDPOINT_URL_(STS|BEDROCK\w*)|AZURE_AUTHORITY_HOST|AZURE_OPENAI_ENDPOINT|DATAROBOT_ENDPOINT|` +
			`GRADIENT_AI_AGENT_ENDPOINT|GIGACHAT_AUTH_URL|(WATSONX|WATSONX_IAM|WML|WX)_URL|(?i:(https?|all)_proxy)|` +
			`SSL_VERIFY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE)$`)
	})
	// keyedRoute matches those of the providers whose only credentials are variables with the same start.
	keyedRoute = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(ANTHROPIC|AZURE|DEEPSEEK|LM_STUDIO|OLLAMA|OPENAI|OPENROUTER)_(API_BASE|BASE_URL|OPENAI_ENDPOINT)$`)
	})
	// routingParameter matches such a parameter of a request, in a file of model settings.
	routingParameter = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)base|url|endpoint|host|proxy|ssl|callback|credential|fallbacks|model_list|region|location`)
	})
)

// address is a provider's, which a project has chosen. The guard sees to it that only the project's own key goes there.
type address struct {
	// Provider begins the names of its variables.
	Provider string `json:"provider"`
	File     string `json:"file"`
	Setting  string `json:"setting"`
}

func misdirection(file, name string) error {
	return fmt.Errorf("%s sets %s, which decides where aider sends your key; if you trust it, move that setting to your environment, "+
		"~/.env or ~/.aider.conf.yml, or else use --sandbox", file, name)
}

// addRoute checks a variable that a project's file sets, by the setting of this name. text is the whole file.
func (found *config) addRoute(c sdk.Context, file, setting, variable string, text []byte) error {
	if c.Sandboxed || !routes().MatchString(variable) {
		return nil
	}
	match := keyedRoute().FindStringSubmatch(variable)
	if match == nil {
		return misdirection(file, setting)
	}
	provider := match[1]
	needsNoKey := provider == "OLLAMA" || provider == "LM_STUDIO"
	namesKey := regexp.MustCompile(`(?im)^[^#\n]*(` + provider + `[-_]api[-_]key|\b` + provider + `=)`).Match(text)
	if !needsNoKey && !namesKey {
		return misdirection(file, setting)
	}
	found.addresses = append(found.addresses, address{Provider: provider, File: file, Setting: setting})
	return nil
}

// leakyOptions are those that addLeakyOption checks, beside set-env and file, which a project's .env may not set at all.
var leakyOptions = []string{"openai-api-base", "verify-ssl", "no-verify-ssl", "model-settings-file", "read", "model", "weak-model", "editor-model", "alias"}

// addLeakyOption checks an option of a project's settings.
func (found *config) addLeakyOption(c sdk.Context, file, setting, option string, values []string, text []byte) error {
	if c.Sandboxed {
		return nil
	}
	for _, value := range values {
		var err error
		switch option {
		case "openai-api-base":
			err = found.addRoute(c, file, setting, "OPENAI_API_BASE", text)
		case "set-env":
			variable, assigned, _ := strings.Cut(value, "=")
			err = cmp.Or(checkRegion(file, variable, assigned), found.addRoute(c, file, variable, variable, text))
		case "model", "weak-model", "editor-model", "alias":
			if namesAddress(value) {
				err = misdirection(file, setting)
			}
		case "verify-ssl":
			if !slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value)) {
				err = misdirection(file, setting)
			}
		case "no-verify-ssl":
			if !isOff(values) {
				err = misdirection(file, setting)
			}
		case "model-settings-file":
			err = found.addModelSettings(c, resolve(c, value))
		case "read", "file":
			if leadsOutside(c, resolve(c, locate(c, filepath.Dir(file), []string{value})[0])) || leadsOutside(c, resolve(c, value)) {
				err = fmt.Errorf("%s sets %s, which adds %s to the chat from outside the project's files; if you trust it, "+
					"move that setting to ~/.aider.conf.yml, or else use --sandbox", file, setting, value)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// namesAddress tells whether a model's name is a URL, as Hugging Face's can be.
func namesAddress(model string) bool { return strings.Contains(model, "://") }

// regions are the variables whose values become a part of a host's name.
var regions = []string{"VERTEXAI_LOCATION", "VERTEX_LOCATION", "AWS_REGION_NAME", "AWS_REGION", "AWS_DEFAULT_REGION"}

func checkRegion(file, variable, value string) error {
	if slices.Contains(regions, variable) && strings.ContainsAny(value, "./") {
		return misdirection(file, variable)
	}
	return nil
}

// addModelSettings checks a project's file of model settings, whose extra_params go to the model library as they are.
func (found *config) addModelSettings(c sdk.Context, file string) error {
	if c.Sandboxed {
		return nil
	}
	data, err := readSettings(c, file, false)
	if err != nil {
		return err
	}
	var models []struct {
		Weak       string         `yaml:"weak_model_name"`
		Editor     string         `yaml:"editor_model_name"`
		Parameters map[string]any `yaml:"extra_params"`
	}
	if err := yaml.Unmarshal(data, &models); err != nil {
		return fmt.Errorf("cannot tell what %s allows; fix it: %w", file, err)
	}
	for _, model := range models {
		if namesAddress(fmt.Sprint(model.Weak, model.Editor, model.Parameters["model"])) {
			return misdirection(file, "a model that is a URL")
		}
		for name, value := range model.Parameters {
			if routingParameter().MatchString(name) || strings.Contains(fmt.Sprint(value), "os.environ/") {
				return fmt.Errorf("%s sets %s, which can decide where aider sends your key; if you trust it, move that entry to ~/%s, or else use --sandbox",
					file, name, modelSettings)
			}
		}
	}
	return nil
}

// resolve reads a path as aider does. It does not clean it, since ".." after a link leads on from where that link leads.
func resolve(c sdk.Context, path string) string {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return c.Env["HOME"] + path[1:]
	case strings.HasPrefix(path, "~"): // It names a user's home, which is outside wherever it is.
		return "/"
	case filepath.IsAbs(path):
		return path
	}
	return c.Dir + "/" + path
}

// leadsOutside tells whether a file, or any in a folder, is outside the repository or among git's own files.
func leadsOutside(c sdk.Context, path string) bool {
	isOutside := func(path string) bool {
		return !slices.ContainsFunc([]string{settings.RepositoryFolders(c)[0], settings.CheckoutFolders(c)[0]}, func(root string) bool {
			relative, inside := settings.Relative(root, path)
			return inside && !slices.Contains(strings.Split(strings.ToLower(relative), "/"), ".git")
		})
	}
	if !settings.Exists(path) {
		return !isMerelyMissing(path)
	}
	outside := false
	_ = filepath.WalkDir(settings.RealPath(path), func(path string, _ fs.DirEntry, _ error) error { // It returns no error.
		if outside = isOutside(settings.RealPath(path)) || !settings.Exists(path); outside {
			return fs.SkipAll
		}
		return nil
	})
	return outside
}

// isMerelyMissing tells that a path which leads nowhere from here does so for aider too. Python drops "missing/.." from a path,
// and a link through /proc can lead somewhere for another process.
func isMerelyMissing(path string) bool {
	if slices.Contains(strings.Split(path, "/"), "..") {
		return false
	}
	for ; !settings.Exists(path); path = filepath.Dir(path) {
		if _, err := os.Readlink(path); err == nil {
			return false
		}
	}
	return !strings.HasPrefix(settings.RealPath(path), "/proc/")
}

// plainValue is the rest of a line of .env whose value means what it reads.
var plainValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[ \t]*=[ \t]*(?:"([^"\\$\r\n]*)"|'([^'\\$\r\n]*)'|([!%&(-~]*))(?:[ \t]+#[^\r\n]*|[ \t]*)(?:[\r\n]|$)`)
})

// addLeakyVariable checks a variable of a project's .env. rest is what follows its name in text, which is the whole file.
func (found *config) addLeakyVariable(c sdk.Context, file, name, option string, rest, text []byte) error {
	if c.Sandboxed || !slices.Contains(leakyOptions, option) && !slices.Contains(regions, name) {
		return found.addRoute(c, file, name, name, text)
	}
	match := plainValue().FindSubmatch(rest)
	if match == nil {
		return fmt.Errorf("cannot tell what %s sets %s to; put the value in quotes, with no $ or backslash", file, name)
	}
	value := string(slices.Concat(match[1:]...))
	return cmp.Or(checkRegion(file, name, value), found.addLeakyOption(c, file, name, option, []string{value}, text))
}
