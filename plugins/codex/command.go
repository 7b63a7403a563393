package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/sdk"
)

const maxPromptCharacters = 1 << 20

func (Runtime) BuildArgs(_ context.Context, c sdk.Context, r sdk.Request) (sdk.Command, error) {
	if r.Mode != sdk.ModeNew && uuid.Validate(r.SessionID) != nil { // codex would start a new thread and say nothing
		return sdk.Command{}, fmt.Errorf("%q is not a Codex thread id; start a new session with apx run", r.SessionID)
	}
	if r.Mode == sdk.ModeInteractive {
		return sdk.Command{Args: slices.Concat([]string{"resume", r.SessionID}, r.ExtraArgs)}, nil
	}
	text := strings.ToValidUTF8(r.InlinePrompt(), "\uFFFD")
	if length := utf8.RuneCountInString(text); length > maxPromptCharacters {
		return sdk.Command{}, fmt.Errorf("the prompt and system prompt are %d characters and codex takes %d; put the long part in a file and name it",
			length, maxPromptCharacters)
	}
	confinement, err := permissionArgs(c, r)
	if err != nil {
		return sdk.Command{}, err
	}
	if c.Sandboxed {
		confinement = append(confinement, sandboxArgs...)
	}
	if url := c.Env[addressVariable]; url != "" {
		confinement = append(confinement, "-c", "openai_base_url="+tomlString(url))
	}
	command := sdk.Command{Stdin: []byte(text), Args: slices.Concat([]string{"exec"}, withoutReplacedArgs(r), confinement, trustAsCheckout(c), []string{
		"--json", "--skip-git-repo-check", "-c", `approval_policy="never"`,
		"-c", "allow_login_shell=false", // a login shell's profile can take apx off PATH
	})}
	if c.Sandboxed && r.Permission != sdk.Full {
		addNestingLauncher(&command, c)
	}
	if !c.Sandboxed && r.Permission == sdk.Edit {
		noteMountPoints(&command, c)
	}
	if err := addOptions(&command, c, r.Options); err != nil {
		return sdk.Command{}, err
	}
	if r.Options.Usage {
		command.Model = configuredModel(c, r.ExtraArgs)
	}
	if r.Mode == sdk.ModeFollowUp {
		command.Args = append(command.Args, "resume", r.SessionID)
		// The transcript, unlike the last run's output, also counts failed runs and interactive turns.
		if command.State, err = json.Marshal(threadTotals(transcriptPath(c, r.SessionID))); err != nil {
			return sdk.Command{}, err
		}
	}
	command.Args = append(command.Args, "-")
	return command, nil
}
