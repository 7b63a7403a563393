package follow

// What a session is told in a round.

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run/check"
	"github.com/apx-runtimes/apx/internal/wire"
)

const (
	// logsShown bounds the logs in a prompt, as the jobs of a matrix mostly fail alike.
	logsShown = 5
	// roomForComments is in bytes. Those beyond it wait for the next round.
	roomForComments = 200_000
	hunkLines       = 12
)

// withinLimit keeps at least one.
func withinLimit(comments []forge.Comment) []forge.Comment {
	size := 0
	for i, comment := range comments {
		if size += len(commentText(comment)); size > roomForComments && i > 0 {
			return comments[:i]
		}
	}
	return comments
}

// heading is the subject of the round's commit.
func (f feedback) heading() string {
	switch {
	case len(f.failures) == 0:
		return "Answer the review"
	case len(f.comments) == 0:
		return "Mend the failure of " + namesOf(f.failures)
	}
	return "Answer the review, and mend " + namesOf(f.failures)
}

func (f *follower) feedbackText(ctx context.Context, r *pulls.Record, news feedback) (string, error) {
	redact := f.Redactor(r.Parts)
	var parts []string
	for i, failure := range news.failures {
		part := strings.TrimSpace(fmt.Sprintf("The check %q has failed in CI. %s", plain.Line(failure.Name, 300), wire.Clip(redact(failure.Summary), 4000)))
		if i < logsShown {
			log, err := f.Client.Log(ctx, failure)
			if away, is := errors.AsType[*forge.Unavailable](err); is && away.Until.IsZero() { // Logs are on another host, which may be out of reach for good.
				f.Service.Warn("the round goes without a log: " + err.Error())
			} else if err != nil {
				return "", err
			}
			if excerpt, _ := check.ExcerptOf(redact(log)); strings.TrimSpace(excerpt) != "" {
				part += "\n\n<log>\n" + strings.TrimSpace(excerpt) + "\n</log>"
			} else {
				part += "\nThe forge has no log of it, so find out from the project's CI files what it runs."
			}
		}
		parts = append(parts, part)
	}
	for _, comment := range news.comments {
		parts = append(parts, commentText(comment))
	}
	if misfit := news.misfit; misfit != nil && len(misfit.Conflicts) == 0 {
		parts = append(parts, "Your last change passed by itself, but this check fails on the branch with it:\n\n<output>\n"+strings.TrimSpace(misfit.Output)+"\n</output>")
	} else if misfit != nil {
		parts = append(parts, "Your last change could not be pushed, because it conflicts with the branch.")
	}
	return redact(plain.Text(wire.Text(strings.Join(parts, "\n\n")))), nil
}

func commentText(comment forge.Comment) string {
	place := ""
	if comment.Path != "" {
		place = " on " + plain.Line(comment.Path, 1000)
	}
	if comment.Line > 0 {
		place += fmt.Sprintf(":%d", comment.Line)
	}
	text := plain.Line(comment.Author, 100) + " has commented" + place + ":\n\n<comment>\n" + strings.TrimSpace(comment.Text) + "\n</comment>"
	if lines := strings.Split(strings.TrimSpace(comment.Hunk), "\n"); comment.Hunk != "" {
		text += "\n\nThat is about the last of these lines, as they were then:\n\n<diff>\n" + wire.Clip(strings.Join(lines[max(0, len(lines)-hunkLines):], "\n"), 4000) + "\n</diff>"
	}
	return text
}

// promptOf takes what MoveOnto has found.
func promptOf(url, feedback string, hasMoved bool, conflicts []string) string {
	parts := []string{"Your work is now the pull request " + url + ", and it needs more."}
	if hasMoved {
		parts[0] += " Your folder now has its branch as it is on the remote, with what others have pushed, so read a file again before you change it. Do not undo their work."
	}
	parts = append(parts, feedback)
	if len(conflicts) > 0 {
		parts = append(parts, "Your work that is not pushed yet conflicts with the branch in these files:\n\n"+plain.Text(strings.Join(conflicts, "\n"))+"\n\n"+
			"Between conflict markers, the branch's side comes first. A file with none is binary, or was deleted or moved by one side. Make both changes work, and leave no marker.")
	}
	return strings.Join(append(parts, "Mend the cause of each failure, and do not weaken a check. Do what each comment asks, or say in your reply why not; the reviewers will read it. "+
		"apx checks your work and pushes it, so do not push. "+apc.BlockedOffer), "\n\n")
}
