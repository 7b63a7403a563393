package service

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
)

// OptionArguments are the run options as every surface takes them. The descriptions are for a model.
type OptionArguments struct {
	Model     *string    `json:"model,omitempty" jsonschema:"The runtime's own name for a model. Leave it out unless the user names one."`
	Schema    looseText  `json:"schema,omitempty" jsonschema:"A JSON Schema that the reply must fit, as JSON text or the path of a file. The result then has structured."`
	Attach    []string   `json:"attach,omitempty" jsonschema:"Paths of images or text files in the project, to send with the prompt."`
	MCP       *looseText `json:"mcp,omitempty" jsonschema:"MCP servers for the run, in the mcpServers shape, as JSON text or the path of a file."`
	Allow     []string   `json:"allow,omitempty" jsonschema:"Commands that may run at the permission edit, such as: go test *"`
	MaxTurns  *int       `json:"max_turns,omitempty" jsonschema:"Stop the run after this many answers of its model."`
	MaxCost   *float64   `json:"max_cost,omitempty" jsonschema:"Stop the run once it has cost this many dollars."`
	RawPrompt *bool      `json:"raw_prompt,omitempty" jsonschema:"Let the CLI expand its own /commands and @files in the prompt."`
	Ask       *bool      `json:"ask,omitempty" jsonschema:"Put what the permission would deny to the user, who alone can answer. Only when they ask for that."`
	Name      *string    `json:"name,omitempty" jsonschema:"A few words that name the run in lists."`
	Labels    labelList  `json:"labels,omitempty" jsonschema:"Labels for the record, each written KEY=VALUE."`
}

// SetFiles sets the two that may name a file, for a surface whose arguments are no JSON.
func (a *OptionArguments) SetFiles(schema string, mcp *string) {
	a.Schema = looseText(schema)
	a.MCP = (*looseText)(mcp)
}

// looseText is a JSON string, or else the JSON that stands in its place.
type looseText string

func (t *looseText) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) || string(data) == "null" {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = looseText(data)
	return nil
}

// labelList is a list of KEY=VALUE, or an object.
type labelList []string

func (l *labelList) UnmarshalJSON(data []byte) error {
	var labels map[string]looseText
	if json.Unmarshal(data, &labels) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	for key, value := range labels {
		*l = append(*l, key+"="+string(value))
	}
	return nil
}

// Options reads the files that the arguments name.
func (a OptionArguments) Options(open Opener) (Options, error) {
	options := Options{
		Model: a.Model, Allow: a.Allow, MaxTurns: a.MaxTurns, MaxCost: a.MaxCost, RawPrompt: a.RawPrompt, Ask: a.Ask, Name: a.Name, Labels: a.Labels,
	}
	var err error
	options.Attachments, err = readAttachments(open, a.Attach)
	if err != nil {
		return Options{}, err
	}
	options.Schema, err = readSchema(open, string(a.Schema))
	if err != nil {
		return Options{}, err
	}
	if a.MCP != nil {
		options.MCP, err = readMCP(open, string(*a.MCP))
	}
	return options, err
}

func readSchema(open Opener, given string) ([]byte, error) {
	if given == "" {
		return nil, nil
	}
	name, text, err := jsonOrFile(open, "the schema", given)
	if err != nil {
		return nil, err
	}
	// The service would refuse it too, but cannot name the file and the line.
	if err := files.DecodeJSON(name, text, new(files.Object)); err != nil {
		return nil, err
	}
	return append([]byte{}, text...), nil
}

func readMCP(open Opener, given string) (map[string]run.MCPServer, error) {
	if given == "" {
		return map[string]run.MCPServer{}, nil
	}
	name, text, err := jsonOrFile(open, "mcp", given)
	if err != nil {
		return nil, err
	}
	return parseMCP(name, text)
}

func jsonOrFile(open Opener, what, given string) (name, text string, err error) {
	if strings.HasPrefix(strings.TrimSpace(given), "{") {
		return what, given, nil
	}
	file, err := open(given)
	if err != nil {
		return "", "", fault.Usage.Errorf("%s cannot be read: %w", what, err)
	}
	defer file.Close()
	text, err = files.ReadText(file, given)
	if err != nil {
		return "", "", fault.Usage.Errorf("%s cannot be read: %w", what, err)
	}
	return given, text, nil
}
