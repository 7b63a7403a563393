package needs

// The model services that several CLIs can call.

import (
	"cmp"
	"slices"

	"github.com/apx-runtimes/apx/sdk"
)

type provider struct {
	// names are what goes before the slash in a model's name, for OpenCode and for aider.
	names []string
	keys  []string
	// addresses are the variables that replace hosts.
	addresses []string
	hosts     []string
}

var providers = []provider{
	{[]string{"anthropic"}, []string{"ANTHROPIC_API_KEY"}, []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"}, []string{"api.anthropic.com"}},
	{[]string{"openai"}, []string{"OPENAI_API_KEY"}, []string{"OPENAI_BASE_URL", "OPENAI_API_BASE"}, []string{"api.openai.com"}},
	{
		[]string{"google", "gemini"}, []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
		[]string{"GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"}, []string{"generativelanguage.googleapis.com"},
	},
	{[]string{"openrouter"}, []string{"OPENROUTER_API_KEY"}, []string{"OPENROUTER_API_BASE"}, []string{"openrouter.ai"}},
	{[]string{"deepseek"}, []string{"DEEPSEEK_API_KEY"}, []string{"DEEPSEEK_API_BASE"}, []string{"api.deepseek.com"}},
	{[]string{"groq"}, []string{"GROQ_API_KEY"}, nil, []string{"api.groq.com"}},
	{[]string{"mistral"}, []string{"MISTRAL_API_KEY"}, nil, []string{"api.mistral.ai"}},
	{[]string{"xai"}, []string{"XAI_API_KEY"}, nil, []string{"api.x.ai"}},
	{[]string{"cerebras"}, []string{"CEREBRAS_API_KEY"}, nil, []string{"api.cerebras.ai"}},
	{[]string{"togetherai", "together_ai"}, []string{"TOGETHER_API_KEY", "TOGETHERAI_API_KEY"}, nil, []string{"api.together.xyz"}},
	{[]string{"azure"}, []string{"AZURE_API_KEY"}, []string{"AZURE_API_BASE"}, nil},
	{[]string{"ollama", "ollama_chat"}, []string{"OLLAMA_API_KEY"}, []string{"OLLAMA_API_BASE"}, []string{"localhost:11434"}},
	{[]string{"lm_studio"}, []string{"LM_STUDIO_API_KEY"}, []string{"LM_STUDIO_API_BASE"}, nil},
}

// baseURLs are the usual ones, by a provider's first name.
var baseURLs = map[string]string{
	"anthropic": "https://api.anthropic.com/v1", "openai": "https://api.openai.com/v1", "google": "https://generativelanguage.googleapis.com/v1beta",
	"openrouter": "https://openrouter.ai/api/v1", "deepseek": "https://api.deepseek.com", "groq": "https://api.groq.com/openai/v1",
	"mistral": "https://api.mistral.ai/v1", "xai": "https://api.x.ai/v1", "cerebras": "https://api.cerebras.ai/v1", "togetherai": "https://api.together.xyz/v1",
}

// Provider is a model service.
type Provider struct {
	// Name is the first of its names, and URL its usual base URL, if it has one.
	Name, URL    string
	KeyVariables []string
}

// ProviderNamed returns the zero value for a service that is not known.
func ProviderNamed(name string) Provider {
	for _, p := range providers {
		if slices.Contains(p.names, name) {
			return Provider{Name: p.names[0], URL: baseURLs[p.names[0]], KeyVariables: slices.Clone(p.keys)}
		}
	}
	return Provider{}
}

// ProvidersWithKeys names every known service whose key is set.
func (l *List) ProvidersWithKeys() (names []string) {
	for _, p := range providers {
		if slices.ContainsFunc(p.keys, func(name string) bool { return l.Env[name] != "" }) {
			names = append(names, p.names[0])
		}
	}
	return names
}

// AddProvider adds the variables and the hosts of the service that a model's name starts with, and tells whether it is a known one.
func (l *List) AddProvider(name string) bool {
	switch name {
	case "bedrock", "amazon-bedrock":
		l.AddBedrock()
		return true
	case "vertex_ai", "google-vertex", "google-vertex-anthropic":
		l.AddVertex()
		return true
	case "azure":
		l.AddVariables("AZURE_API_VERSION", "AZURE_RESOURCE_NAME")
		if resource := l.Env["AZURE_RESOURCE_NAME"]; resource != "" {
			l.AddHosts(resource + ".openai.azure.com")
		}
	}
	for _, p := range providers {
		if slices.Contains(p.names, name) {
			l.add(p)
			return true
		}
	}
	return false
}

// ProviderVariables returns the names of the variables that hold a known service's key or address.
func ProviderVariables() []string {
	var names []string
	for _, p := range providers {
		names = slices.Concat(names, p.keys, p.addresses)
	}
	return names
}

func (l *List) add(p provider) {
	l.AddVariables(p.keys...)
	if !l.AddURLVariables(p.addresses...) {
		l.AddHosts(p.hosts...)
	}
}

// AddBedrock adds the variables and the hosts of Amazon Bedrock. It leaves ~/.aws to the user, since that has the keys of every account.
func (l *List) AddBedrock() {
	l.AddLogin(sdk.Login{})
	l.AddVariables("AWS_*")
	l.AddURLVariables("AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
	region := cmp.Or(l.Env["AWS_REGION"], l.Env["AWS_REGION_NAME"], l.Env["AWS_DEFAULT_REGION"], "us-east-1")
	l.AddHosts("bedrock-runtime."+region+".amazonaws.com", "bedrock."+region+".amazonaws.com")
}

// AddVertex adds the variables and the hosts of Vertex AI. It leaves gcloud's own login to the user, since that opens all of their cloud.
func (l *List) AddVertex() {
	l.AddLogin(sdk.Login{})
	l.AddVariables("GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUD_ML_REGION", "VERTEX_*", "VERTEXAI_*")
	l.AddPathVariables("GOOGLE_APPLICATION_CREDENTIALS")
	l.AddHosts("aiplatform.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com")
	for _, name := range []string{"GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION", "VERTEX_LOCATION", "VERTEXAI_LOCATION"} {
		if region := l.Env[name]; region != "" && region != "global" {
			l.AddHosts(region + "-aiplatform.googleapis.com")
		}
	}
}
