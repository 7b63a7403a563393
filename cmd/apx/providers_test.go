package main

import (
	"encoding/json"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/internal/testing/providermock"
)

var models = []string{
	"openai:gpt-5.6", "openai:gpt-4.1", "azure:gpt-5.6", "anthropic:opus", "openrouter:anthropic/opus",
	"deepseek:v4", "gemini:pro", "groq:llama", "ollama:llama3.2:3b",
}

// customer is a user with an account at every provider.
type customer struct {
	*station
	providers *providermock.Server
	engines   object
	modelName string
}

func newCustomer(t *testing.T, model string) *customer {
	c := &customer{station: newStation(t), providers: new(providermock.Server), engines: object{}, modelName: model}
	server := httptest.NewServer(c.providers)
	t.Cleanup(server.Close)
	for _, name := range models {
		provider, _, _ := strings.Cut(name, ":")
		c.engines[provider] = object{"base_url": server.URL + "/" + provider + "/v1", "api_key": providermock.Key}
	}
	c.configure(object{"engines": c.engines})
	return c
}

func eachModel(t *testing.T, test func(*customer), except ...string) {
	t.Parallel()
	for _, model := range models {
		if !slices.ContainsFunc(except, func(provider string) bool { return strings.HasPrefix(model, provider+":") }) {
			t.Run(model, func(t *testing.T) { test(newCustomer(t, model)) })
		}
	}
}

type turnOutcome struct {
	Text  string
	Usage struct {
		Input  int `json:"input_tokens"`
		Output int `json:"output_tokens"`
	}
	Trace []struct {
		Tool   string
		Result any
	}
	Warnings []string

	exit           int
	stdout, stderr string
}

// try takes a turn, in the one conversation that there is.
func (c *customer) try(prompt string, flags ...string) turnOutcome {
	c.Helper()
	args := append([]string{"exec", "--json", "--model", c.modelName}, flags...)
	if c.conversation() != "" {
		args = append(args, "--conversation", "last")
	}
	cmd, stdout, stderr := c.start(append(args, "super-agent", prompt)...)
	_ = cmd.Wait() // the status is in the outcome
	outcome := turnOutcome{exit: cmd.ProcessState.ExitCode(), stdout: stdout.String(), stderr: stderr.String()}
	if outcome.exit == 0 {
		c.check(json.Unmarshal(stdout.Bytes(), &outcome))
	}
	return outcome
}

func (c *customer) ask(prompt string, flags ...string) turnOutcome {
	c.Helper()
	outcome := c.try(prompt, flags...)
	if outcome.Text != providermock.Answer {
		c.Fatalf("%s answered %q, with exit status %d: %s", c.modelName, outcome.Text, outcome.exit, outcome.stderr)
	}
	return outcome
}

func (c *customer) wantFailure(prompt string, phrases ...string) {
	c.Helper()
	outcome := c.try(prompt)
	if outcome.exit != 1 || outcome.stdout != "" {
		c.Errorf("exit status %d, and printed %q", outcome.exit, outcome.stdout)
	}
	c.want(outcome.stderr, phrases...)
}

func (c *customer) conversation() string {
	paths, _ := filepath.Glob(c.path(".apx/projects/shop/agents/_super/conversations/*.jsonl"))
	if len(paths) == 0 {
		return ""
	}
	return strings.TrimPrefix(paths[0], c.home)
}

func (c *customer) lastRequest() providermock.Request {
	requests := c.providers.Requests()
	return requests[len(requests)-1]
}

func TestEveryProviderUsesToolsTurnAfterTurn(t *testing.T) {
	eachModel(t, func(c *customer) {
		first := c.ask("use a tool", "--max-tokens", "500")
		if len(first.Trace) != 2 || first.Usage.Input != 200 || first.Usage.Output != 20 {
			c.Errorf("%+v", first)
		}
		c.want(c.lastRequest().Body, ":500", "Shop")
		c.write(".apx/memory.md", "The system prompt has changed.")
		c.ask("again, a tool")
		c.ask("be slow")
		c.want(c.lastRequest().Body, "use a tool", "again, a tool", providermock.Answer)
	})
}

func TestEachProviderIsAskedInItsOwnProtocol(t *testing.T) {
	c := newCustomer(t, "")
	for model, want := range map[string][]string{
		"openai:gpt-5.6":     {"/responses", `"store":false`, `"strict":false`, `"encrypted_content":"sealed"`},
		"anthropic:opus":     {"/messages", `"system":[{"cache_control"`, `{"cache_control":{"type":"ephemeral"},"content":`, `"type":"thinking"`},
		"ollama:llama3.2:3b": {"/api/chat", `"num_ctx":32768`, `"tool_name":"list_projects"`, `"thinking":"First`},
	} {
		c.modelName = model
		c.ask("use a tool")
		c.want(c.lastRequest().Path+c.lastRequest().Body, want...)
	}
}

func TestAConversationMovesFromAnyProviderToAnyOther(t *testing.T) {
	c := newCustomer(t, "")
	for _, model := range slices.Concat(models, models) {
		c.modelName = model
		c.ask("use a tool")
	}
}

func TestAnotherServerUnderAKnownNameGetsChatCompletions(t *testing.T) {
	c := newCustomer(t, "")
	c.engines["openai"] = c.engines["groq"]
	c.engines["anthropic"] = c.engines["groq"]
	c.engines["ollama"] = c.engines["groq"]
	c.configure(nil)
	for _, model := range []string{"openai:llama", "anthropic:llama", "ollama:llama"} {
		c.modelName = model
		c.ask("use a tool")
	}

	c.engines["groq"].(object)["api"] = "Responses"
	c.configure(nil)
	c.wantFailure("hello", "HTTP 404", "check base_url and api of engines.ollama")
	c.engines["groq"].(object)["api"] = "grpc"
	c.configure(nil)
	c.want(c.try("hello").stderr, `engines.ollama.api in config.json is "grpc"; use one of chat, messages, ollama, responses`)
}

func TestAnUnknownModelIsNotTakenForAnUnknownRoute(t *testing.T) {
	newCustomer(t, "ollama:missing").wantFailure("hello", "model 'missing' not found; check the model's name")
}

func TestAGatewayIsAskedAgainWithTheLimitThatItWants(t *testing.T) {
	c := newCustomer(t, "")
	c.apx("exec", "cody", "--model", "azure:gpt-5.6", "--max-tokens", "500", "hello")
	c.want(c.lastRequest().Path+c.lastRequest().Body, "/chat/completions", `"max_completion_tokens":500`)
}

func TestACallThatIsCutShortIsNotMadeAndSpoilsNothing(t *testing.T) {
	eachModel(t, func(c *customer) {
		outcome := c.ask("get cut")
		c.want(c.lastRequest().Body, "cut short by the limit on tokens")
		if len(outcome.Trace) != 1 || len(c.sessions()) > 0 || strings.Contains(c.read(c.conversation()), "touch pla") {
			c.Errorf("%+v\n%s", outcome, c.read(c.conversation()))
		}
		c.ask("go on")
	}, "ollama")
}

func TestAStoredCallWithBrokenArgumentsIsMended(t *testing.T) {
	eachModel(t, func(c *customer) {
		c.write(".apx/projects/shop/agents/_super/conversations/old.jsonl", `{"format": 1, "engine": "`+c.modelName+`", "messages": [`+
			`{"role": "user", "content": "earlier"}, {"role": "assistant", "content": "", "tool_calls": [{"id": "a", "name": "call_runtime", "arguments": "{\"pro"}]},`+
			`{"role": "tool", "tool_call_id": "a", "content": "{}"}]}`+"\n")
		c.ask("go on")
		c.want(c.lastRequest().Body, "earlier")
	})
}

func TestAnErrorInAStreamIsShownAndItsMessageKept(t *testing.T) {
	eachModel(t, func(c *customer) {
		c.wantFailure("count the carts and break", c.modelName+" failed: ", providermock.Cause, "try again later", "conversation: ")
		c.ask("try again")
		c.want(c.lastRequest().Body, "count the carts", "this turn has no answer")
	})
}

func TestAFilteredAnswerAndARefusalAreFailures(t *testing.T) {
	eachModel(t, func(c *customer) {
		c.wantFailure("meet the filter", c.modelName+" refused: ")
		c.wantFailure("please refuse", c.modelName+" refused: I cannot help with that;")
		c.ask("something else")
		// Anthropic goes on refusing for as long as the message is there.
		kept := strings.Contains(c.lastRequest().Body, "please refuse")
		if kept == strings.HasPrefix(c.modelName, "anthropic:") {
			c.Errorf("the refused message was kept: %t", kept)
		}
	}, "ollama")
}

func TestWhatDoesNotFitTheContext(t *testing.T) {
	eachModel(t, func(c *customer) {
		c.ask("the oldest " + strings.Repeat("a", providermock.Context/2))
		c.ask("the newest")
		outcome := c.ask(strings.Repeat("b", providermock.Context/2) + " tool")
		body := c.lastRequest().Body
		if len(outcome.Warnings) != 1 || strings.Contains(body, "the oldest a") || !strings.Contains(body, `"the newest"`) {
			c.Errorf("warnings %q", outcome.Warnings)
		}

		c.wantFailure(strings.Repeat("c", providermock.Context), "too long for the model's context", "left out of the conversation")
		c.ask("a short one")
		c.want(c.lastRequest().Body, "bbb tool")
	})
}

func TestOllamasContextFitsTheMessageAndItsHistoryFitsTheContext(t *testing.T) {
	c := newCustomer(t, "ollama:llama")
	c.ask(strings.Repeat("a", 90_000))
	c.want(c.lastRequest().Body, `"num_ctx":65536`)

	c.engines["ollama"].(object)["context_tokens"] = 8192
	c.configure(nil)
	c.ask("second")
	c.ask("third")
	c.want(c.lastRequest().Body, `"num_ctx":8192`, "second")
	if strings.Contains(c.lastRequest().Body, "aaa") {
		t.Error("it got more history than fits")
	}
}
