package conformance

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

const (
	modelName   = "acme/kingfisher-7"
	schemaField = "plumage_colour"
	serverName  = "birdwatch"
	serverKey   = "key-of-the-birdwatch"
	allowedTool = "ringbirds"
	imageData   = "\x89PNG\r\n\x1a\nA heron, more or less."
)

// optionChecks get a function that builds a command with options set, in the mode under test.
var optionChecks = map[sdk.Option]func(*subject, builder) error{
	sdk.OptionModel:     (*subject).namesModel,
	sdk.OptionSchema:    (*subject).passesSchema,
	sdk.OptionImages:    (*subject).passesImage,
	sdk.OptionMCP:       (*subject).startsServer,
	sdk.OptionAllow:     (*subject).allowsCommand,
	sdk.OptionMaxTurns:  (*subject).countsTurns,
	sdk.OptionMaxCost:   (*subject).capsCost,
	sdk.OptionRawPrompt: (*subject).leavesPromptRaw,
	sdk.OptionAsk:       (*subject).asksQuestions,
	sdk.OptionUsage:     (*subject).countsUsage,
}

type builder func(change func(*sdk.Request)) (sdk.Command, error)

func (s *subject) actsOnOptions() error {
	fresh, err := s.build(nil)
	if err != nil {
		return err
	}
	s.setting.State = fresh.State
	for _, option := range s.Info.Options {
		if err := optionChecks[option](s, s.build); err != nil {
			return fmt.Errorf("it claims %s, but %w", option, err)
		}
		if !s.Info.FollowUp {
			continue
		}
		err := optionChecks[option](s, s.buildFollowUp)
		if err != nil && !refused(err) { // it may know that there is no such session
			return fmt.Errorf("it claims %s, but in a follow-up %w", option, err)
		}
	}
	return nil
}

func (s *subject) buildFollowUp(change func(*sdk.Request)) (sdk.Command, error) {
	return s.build(func(r *sdk.Request) {
		r.Mode = sdk.ModeFollowUp
		r.SessionID = freshUUID
		change(r)
	})
}

// wantMention checks that a command built with the options has one of the texts.
func wantMention(build builder, options sdk.Options, what string, texts ...string) error {
	c, err := build(func(r *sdk.Request) { r.Options = options })
	if err != nil {
		return err
	}
	if !mentions(c, texts...) {
		return fmt.Errorf("%s is not in the arguments, stdin, variables or files", what)
	}
	return nil
}

func (*subject) namesModel(build builder) error {
	return wantMention(build, sdk.Options{Model: modelName}, "the model", modelName)
}

func (*subject) passesSchema(build builder) error {
	schema := `{"type":"object","properties":{"` + schemaField + `":{"type":"string"}},"required":["` + schemaField + `"],"additionalProperties":false}`
	return wantMention(build, sdk.Options{Schema: []byte(schema)}, "the schema", schemaField)
}

func (s *subject) passesImage(build builder) error {
	image := sdk.Image{Path: filepath.Join(s.setting.RunDir, "attachment-1.png"), MediaType: "image/png"}
	if err := os.WriteFile(image.Path, []byte(imageData), 0o600); err != nil {
		return err
	}
	return wantMention(build, sdk.Options{Images: []sdk.Image{image}}, "the image", filepath.Base(image.Path), base64.StdEncoding.EncodeToString([]byte(imageData)))
}

func (s *subject) startsServer(build builder) error {
	server := sdk.MCPServer{Name: serverName, Command: "/opt/birdwatch", Args: []string{"--serve"}, Env: map[string]string{"BIRD_KEY": serverKey}}
	withServer := func(level sdk.Permission) (sdk.Command, error) {
		return build(func(r *sdk.Request) {
			if slices.Contains(s.Info.Permissions, level) {
				r.Permission = level
			}
			r.Options.MCPServers = []sdk.MCPServer{server}
		})
	}
	c, err := withServer(sdk.Edit)
	if refused(err) { // a CLI may be unable to start a server and keep to edit
		c, err = withServer(sdk.Full)
	}
	switch {
	case err != nil:
		return err
	case !mentions(c, server.Command) || !mentions(c, serverKey):
		return errors.New("a server's command or variables are not in the arguments, stdin, variables or files")
	case strings.Contains(strings.Join(c.Args, " "), serverKey):
		return errors.New("a server's key is in an argument, which every user of the machine can see; use a file or a variable")
	}
	return nil
}

func (s *subject) allowsCommand(build builder) error {
	if !slices.Contains(s.Info.Permissions, sdk.Edit) {
		return errors.New("it lacks the level edit, the only one at which that applies")
	}
	c, err := build(func(r *sdk.Request) {
		r.Permission = sdk.Edit
		r.Options.Allow = []sdk.AllowedCommand{{Words: []string{allowedTool, "count"}, More: true}}
	})
	if err != nil {
		return err
	}
	// A CLI that runs every command in a sandbox needs no rule, and says so. A two-way plugin may judge each command itself.
	if !c.TwoWay && !mentions(c, allowedTool) && !strings.Contains(strings.Join(c.Warnings, " "), allowedTool) {
		return errors.New("the allowed command is not in the arguments, stdin, variables or files, nor in a warning")
	}
	return nil
}

func (s *subject) countsTurns(build builder) error {
	if !s.Info.Events && !s.Info.TwoWay {
		return errors.New("it has no events, by which apx counts turns")
	}
	_, err := build(func(r *sdk.Request) { r.Options.MaxTurns = 7 })
	return err
}

func (s *subject) countsUsage(build builder) error {
	if !s.Info.Events && !s.Info.TwoWay {
		return errors.New("it has no events, by which apx follows the tokens")
	}
	_, err := build(func(r *sdk.Request) { r.Options.Usage = true })
	return err
}

func (s *subject) capsCost(build builder) error {
	c, err := build(func(r *sdk.Request) { r.Options.MaxCostUSD = 1.25 })
	if err == nil && !s.Info.Events && !c.TwoWay && !mentions(c, "1.25") {
		return errors.New("it neither passes the limit on nor has events, by which apx could keep it")
	}
	return err
}

func (s *subject) leavesPromptRaw(build builder) error {
	const prompt = "/review @notes.txt"
	at := func(level sdk.Permission) (sdk.Command, error) {
		return build(func(r *sdk.Request) { r.Prompt, r.Options.RawPrompt, r.Permission = prompt, true, level })
	}
	c, err := at(s.Info.DefaultPermission)
	if refused(err) && slices.Contains(s.Info.Permissions, sdk.Full) { // A CLI's command may be unable to keep to a narrower level.
		c, err = at(sdk.Full)
	}
	isSplit := strings.Contains(strings.Join(c.Args, " "), "review") && string(c.Stdin) == "@notes.txt" // a CLI may want the name as a flag
	if err == nil && !isSplit && !mentions(c, prompt, "prompt.md") {
		return errors.New("the prompt does not reach the CLI as it was typed")
	}
	return err
}
