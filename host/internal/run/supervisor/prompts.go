package supervisor

// What apx itself says to a runtime that it asks again.

import (
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// prompt is what one attempt is asked. The zero value is the spec's own prompt.
type prompt struct {
	text string
	// byApx tells that it is not the user's, so that their images and --raw-prompt are not for it.
	byApx bool
}

// promptAfter returns what to ask a runtime again, by how its attempt ended. last is what it was asked then.
func promptAfter(r session.Record, journal session.Journal, dir session.RunDir, spec run.Spec, last prompt) prompt {
	switch {
	case r.FailedCheck() && journal.Check != nil && journal.Check.Fault != "" && journal.Task.Check != "":
		return prompt{text: checkPrompt(journal.Task.Check, journal.Check.Fault, dir.CheckOutput(strings.Clone)), byApx: true}
	case r.ErrorKind == sdk.KindSchema && spec.Schema != nil:
		return prompt{text: repairPrompt(r), byApx: true}
	}
	if last.text == "" {
		last.text = spec.Prompt
	}
	// A CLI may or may not have stored a prompt that it never answered, so it is sent whole. A raw one may be a command.
	const note = "\n\nYou were stopped before you had finished this. Look at what has been done, and do only the rest."
	isRaw := spec.Options.RawPrompt && !last.byApx
	if !isRaw && !journal.Phase.IsBeforeCLI() && !strings.HasSuffix(last.text, note) {
		last.text += note
	}
	return last
}

func repairPrompt(failed session.Record) string {
	return "Your last answer cannot be used, because " + failed.Error + "\n\nGive the answer again in the right form. Do not repeat the work."
}

func checkPrompt(check, fault, output string) string {
	return fmt.Sprintf("Your work was checked with this command, which %s:\n\n%s\n\nThe end of its output:\n\n<output>\n%s\n</output>\n\n"+
		"Mend the cause, and do not weaken the check. It is run again when you have finished.", fault, check, strings.TrimSpace(output))
}
