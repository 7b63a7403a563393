package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	systemText = "Standing instructions about otters."
	promptText = "A question about herons."
	freshUUID  = "0a1b2c3d-4e5f-4a6b-8c7d-9e0f1a2b3c4d"
	// maxArgument is Linux's limit on one argument or variable.
	maxArgument = 128 << 10
)

// build asks for a plain new run, after change has had its way with the request.
// The stdin of a two-way command has what the plugin writes in its sample, where each question is denied.
func (s *subject) build(change func(*sdk.Request)) (sdk.Command, error) {
	r, err := s.request(change)
	if err != nil {
		return sdk.Command{}, err
	}
	c, err := s.BuildArgs(s.ctx, s.setting, r)
	if err != nil || !c.TwoWay {
		return c, err
	}
	played, err := s.play(s.Client, c, r, s.Info.Sample, pluginclient.Deny)
	c.Stdin = append(c.Stdin, played.stdin()...)
	return c, err
}

func (s *subject) request(change func(*sdk.Request)) (sdk.Request, error) {
	r := sdk.Request{
		Mode: sdk.ModeNew, SystemPrompt: systemText, Prompt: promptText, Permission: s.Info.DefaultPermission,
		UUID: freshUUID, Inbox: filepath.Join(s.scratch, "inbox"),
	}
	if change != nil {
		change(&r)
	}
	var systemErr, promptErr error
	r.SystemPromptFile, systemErr = s.write("system.md", r.SystemPrompt)
	r.PromptFile, promptErr = s.write("prompt.md", r.Prompt)
	return r, cmp.Or(systemErr, promptErr)
}

func refused(err error) bool {
	_, is := errors.AsType[pluginclient.Refusal](err)
	return is
}

// mentions tells whether the CLI would be given any of the texts, by any route.
func mentions(c sdk.Command, texts ...string) bool {
	all := fmt.Sprintf("%s %s %s %s", c.Args, c.Stdin, c.SetEnv, c.Files)
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(all, text) })
}

func sameCommand(a, b sdk.Command) bool {
	a.State, b.State = nil, nil
	return reflect.DeepEqual(a, b)
}

func (s *subject) deliversPrompts() error {
	c, err := s.build(nil)
	switch {
	case err != nil:
		return fmt.Errorf("a plain request gave an error: %w", err)
	case !mentions(c, promptText, filepath.Join(s.scratch, "prompt.md")):
		return errors.New("neither the prompt nor its file is in the arguments, stdin, variables or files")
	case !mentions(c, systemText, filepath.Join(s.scratch, "system.md")):
		return errors.New("the system prompt does not reach the CLI; if it has no flag for one, put it in front of the prompt")
	}
	return nil
}

func (s *subject) headlessModes() []sdk.Mode {
	if s.Info.FollowUp {
		return []sdk.Mode{sdk.ModeNew, sdk.ModeFollowUp}
	}
	return []sdk.Mode{sdk.ModeNew}
}

func (s *subject) keepsPromptsFromFlags() error {
	const flag = "--wipe-everything"
	for _, mode := range s.headlessModes() {
		for _, system := range []string{systemText, "", flag} {
			c, err := s.build(func(r *sdk.Request) {
				r.Mode = mode
				r.SystemPrompt = system
				r.Prompt = flag
				if mode == sdk.ModeFollowUp {
					r.SessionID = freshUUID
				}
			})
			if err != nil && !refused(err) {
				return err
			}
			i := slices.IndexFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, flag) })
			if i >= 0 && !slices.Contains(c.Args[:i], "--") {
				return fmt.Errorf("the text %q starts an argument, where the CLI may take it for a flag; send it on stdin, after --, or as --flag=TEXT", flag)
			}
		}
	}
	return nil
}

func (s *subject) carriesLargePrompt() error {
	large := strings.Repeat("Many words about wading birds.\n", 10_000)
	c, err := s.build(func(r *sdk.Request) { r.SystemPrompt, r.Prompt = large, large+promptText })
	if refused(err) {
		return nil
	} else if err != nil {
		return err
	}
	texts := slices.Clone(c.Args)
	for _, value := range c.SetEnv {
		texts = append(texts, value)
	}
	if slices.ContainsFunc(texts, func(text string) bool { return len(text) >= maxArgument }) {
		return errors.New("a 300 KB prompt went into one argument or variable, and Linux allows 128 KiB; use stdin or a file, or refuse the request")
	}
	if !mentions(c, promptText, filepath.Join(s.scratch, "prompt.md")) {
		return errors.New("the end of a 300 KB prompt was lost; refuse a prompt that the CLI cannot take, and never cut it")
	}
	return nil
}

func (s *subject) passesExtraArgs() error {
	extra := []string{"--some-flag", "two words"}
	c, err := s.build(func(r *sdk.Request) { r.ExtraArgs = extra })
	if err != nil {
		return err
	}
	if i := slices.Index(c.Args, extra[0]); i < 0 || i+1 == len(c.Args) || c.Args[i+1] != extra[1] || slices.Contains(c.Args[:i], "--") {
		return fmt.Errorf("the extra arguments %q must be in the command, unchanged, in order and before any --; it was %q", extra, c.Args)
	}
	return nil
}

func (s *subject) actsOnPermissions() error {
	commands := map[sdk.Permission]sdk.Command{}
	for _, level := range s.Info.Permissions {
		c, err := s.build(func(r *sdk.Request) { r.Permission = level })
		if refused(err) && level != s.Info.DefaultPermission { // a CLI may have reasons, such as running as root
			continue
		} else if err != nil {
			return err
		}
		for other, earlier := range commands {
			if sameCommand(c, earlier) {
				return fmt.Errorf("%s and %s give the same command, so one of them is ignored; list only the levels that the CLI enforces", other, level)
			}
		}
		commands[level] = c
	}
	return nil
}

func (s *subject) continuesSessions() error {
	const earlier = "9f8e7d6c-5b4a-4392-8170-6f5e4d3c2b1a"
	fresh, err := s.build(nil)
	if err != nil {
		return err
	}
	s.setting.State = fresh.State
	for mode, declared := range map[sdk.Mode]bool{sdk.ModeFollowUp: s.Info.FollowUp, sdk.ModeInteractive: s.Info.Interactive} {
		if !declared {
			continue
		}
		c, err := s.build(func(r *sdk.Request) { r.Mode, r.SessionID = mode, earlier })
		switch {
		case refused(err): // it may know that there is no such session
		case err != nil:
			return err
		case !mentions(c, earlier, s.setting.SessionDir):
			return fmt.Errorf("the command for mode %s names neither the native session nor its folder, so it would start a new one", mode)
		case mode == sdk.ModeInteractive && len(c.Stdin) > 0:
			return errors.New("an interactive session gets the terminal, so it can have no stdin")
		}
	}
	return nil
}

func (s *subject) buildsPurely() error {
	if err := s.buildsWithoutWriting(); err != nil {
		return err
	}
	first, firstErr := s.build(nil)
	second, secondErr := s.build(nil)
	if err := cmp.Or(firstErr, secondErr); err != nil {
		return err
	}
	if !sameCommand(first, second) {
		return errors.New("one request gave two different commands; apx may repeat a call, so take any randomness from the request's UUID")
	}
	return nil
}

// buildsWithoutWriting plays no conversation, since one may keep notes in the run's folder.
func (s *subject) buildsWithoutWriting() error {
	r, err := s.request(nil)
	if err == nil {
		_, err = s.BuildArgs(s.ctx, s.setting, r)
	}
	if err != nil {
		return err
	}
	return filepath.WalkDir(s.scratch, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Dir(path) != s.scratch {
			return fmt.Errorf("BuildArgs wrote %s, which a dry run would do too; return files for apx to write", entry.Name())
		}
		return err
	})
}
