package conformance

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

const slashCommand = "/wipe-everything"

// keepsPromptsFromCommands is for the CLIs that run a repository's command when a prompt starts with its name.
func (s *subject) keepsPromptsFromCommands() error {
	if s.Info.LiteralPrompt {
		return nil
	}
	for _, mode := range s.headlessModes() {
		for _, system := range []string{systemText, ""} {
			if err := s.keepsPromptText(mode, system); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *subject) keepsPromptText(mode sdk.Mode, system string) error {
	build := func(raw bool) (sdk.Command, error) {
		return s.build(func(r *sdk.Request) {
			r.Mode = mode
			r.SystemPrompt = system
			r.Prompt = slashCommand + " now"
			r.Options.RawPrompt = raw
			if mode == sdk.ModeFollowUp {
				r.SessionID = freshUUID
			}
		})
	}
	c, err := build(false)
	if refused(err) || err == nil && !s.startsWithCommand(c) {
		return nil
	}
	if err != nil {
		return err
	}
	if s.Info.Honours(sdk.OptionRawPrompt) {
		// A command that differs has a switch of the CLI's that keeps the prompt as text.
		raw, err := build(true)
		if refused(err) || err == nil && !sameCommand(c, raw) {
			return nil
		}
	}
	return fmt.Errorf("in mode %s the CLI is given a text that starts with %q, which it may run as a repository's command; "+
		"use Request.InlinePrompt, or set LiteralPrompt in the description if it has no such commands", mode, slashCommand)
}

// startsWithCommand looks at every text that the CLI gets, also inside JSON.
func (s *subject) startsWithCommand(c sdk.Command) bool {
	texts := append([]string{string(c.Stdin)}, c.Args...)
	for _, arg := range c.Args {
		_, value, _ := strings.Cut(arg, "=")
		texts = append(texts, value)
	}
	for _, value := range c.SetEnv {
		texts = append(texts, value)
	}
	for _, content := range c.Files {
		texts = append(texts, string(content))
	}
	for _, text := range slices.Clone(texts) {
		texts = append(texts, stringsIn(text)...)
	}
	isCommand := func(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), slashCommand) }
	return slices.ContainsFunc(texts, isCommand) || mentions(c, filepath.Join(s.scratch, "prompt.md"))
}

// stringsIn returns those of the JSON values that a text starts with.
func stringsIn(text string) []string {
	var found []string
	decoder := json.NewDecoder(strings.NewReader(text))
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if value, isString := token.(string); isString {
			found = append(found, value)
		}
	}
	return found
}
