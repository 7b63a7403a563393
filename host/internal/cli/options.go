package cli

import (
	"errors"
	"io"
	"os"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// optionFlags are the run options, which mean the same on every runtime.
type optionFlags struct {
	Model     *string  `short:"m" group:"Run options" placeholder:"NAME" help:"The model, by the CLI's own name for it."`
	Schema    *string  `group:"Run options" placeholder:"FILE" help:"A JSON Schema that the reply must fit. Stdout is then the JSON alone."`
	Attach    []string `group:"Run options" sep:"none" placeholder:"FILE" help:"Send an image or a text file with the prompt. Repeat it for more."`
	MCP       *string  `name:"mcp" group:"Run options" placeholder:"FILE" help:"Give the run the servers under mcpServers in this JSON file."`
	Allow     []string `type:"verbatim" group:"Run options" sep:"none" placeholder:"'go test *'" help:"Let this command run at the permission edit. Repeat it for more."`
	MaxTurns  *int     `group:"Run options" placeholder:"N" help:"Fail if the model has not finished after this many answers."`
	MaxCost   *float64 `group:"Run options" placeholder:"USD" help:"Fail once the run has cost more than this."`
	RawPrompt *bool    `group:"Run options" help:"Let the CLI expand its own /commands and @files, which apx otherwise keeps as text."`
	Ask       *bool    `group:"Run options" help:"Ask you about what the permission would deny; see 'apx session answer'."`
	Label     []string `group:"Run options" sep:"none" placeholder:"KEY=VALUE" help:"A label for its record. Repeat it for more."`
}

// Validate refuses what an unset shell variable gives, since a gate would then pass with no schema.
func (f optionFlags) Validate() error {
	if f.Schema != nil && *f.Schema == "" {
		return errors.New("--schema is empty; name a file or leave it out")
	}
	return nil
}

func (f optionFlags) options() (service.Options, error) {
	arguments := service.OptionArguments{
		Model: f.Model, Attach: f.Attach, Allow: f.Allow, MaxTurns: f.MaxTurns, MaxCost: f.MaxCost, RawPrompt: f.RawPrompt, Ask: f.Ask, Labels: f.Label,
	}
	schema := ""
	if f.Schema != nil {
		schema = *f.Schema
	}
	arguments.SetFiles(schema, f.MCP)
	// A pipe is welcome here, as in --attach <(git diff).
	return arguments.Options(func(path string) (io.ReadCloser, error) { return os.Open(home.Expand(path)) })
}
