package supervisor

// What apx itself says to a runtime that it asks again.

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/sdk"
)

// prompt is what one attempt is asked. The zero value is the spec's own prompt.
type prompt struct {
	text string
	// byApx tells that it is not the user's, so that their images and --raw-prompt are not for it.
	byApx bool
	// isAboutCheck tells that it says how a check has failed. log has all of that check's output, if the text has not.
	isAboutCheck bool
	log          string
}

// promptAfter returns what to ask a runtime again, by how its attempt ended. last is what it was asked then.
func promptAfter(r session.Record, journal session.Journal, dir session.RunDir, spec run.Spec, last prompt) prompt {
	switch {
	case spec.OnlyCheck:
		return prompt{}
	case r.OwnOutcome() == session.Blocked:
		return prompt{text: blockedPrompt(r), byApx: true}
	case r.FailedCheck() && journal.Check != nil && journal.Task.Check != "":
		return checkPrompt(r, journal, dir.CheckLog())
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

func blockedPrompt(blocked session.Record) string {
	return "You stopped, and said: " + blocked.Blocked + "\n\nThe user asks you to try again, as the cause may be gone. " + apc.BlockedOffer
}

func checkPrompt(failed session.Record, journal session.Journal, log string) prompt {
	finding := cmp.Or(journal.Check.Fault, "failed")
	if len(failed.ProtectedFiles) > 0 {
		finding = "has to pass without your edits to " + strings.Join(failed.ProtectedFiles, ", ")
	}
	output, isWhole := check.Excerpt(log)
	heading := "The failures in its output, and its end"
	if isWhole {
		heading, log = "Its output", ""
	}
	return prompt{byApx: true, isAboutCheck: true, log: log, text: fmt.Sprintf(
		"Your work was checked with this command, which %s:\n\n%s\n\n%s:\n\n<output>\n%s\n</output>\n\n"+
			"Mend the cause, and do not weaken the check. It is run again when you have finished. %s",
		finding, journal.Task.Check, heading, strings.TrimSpace(output), apc.BlockedOffer)}
}
