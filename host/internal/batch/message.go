package batch

// The message of a task's commit, and finding it again.

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/describe"
	"github.com/apx-runtimes/apx/host/internal/git"
)

// messageFor names a task in the subject, unless that name is only a number.
func (l *lander) messageFor(c *candidate) string {
	work := describe.WorkOf(c.work.Chain, c.Subject)
	if !l.byName[c.Name].Numbered && !strings.EqualFold(work.Heading, c.Name) {
		work.Heading = c.Name + ": " + work.Heading
	}
	return work.Message(l.Name+"/"+c.Name, c.check.Shown)
}

// landedOn returns the commit of each session that some tips have since another commit. A rebase or a squash keeps the lines that it goes by.
func landedOn(ctx context.Context, user git.Repo, tips []string, since string) (map[string]string, error) {
	messages, err := user.List(ctx, slices.Concat([]string{"log", "-z", "--format=%H%n%B", "--no-show-signature", "--ignore-missing"}, tips, []string{"^" + since, "--"})...)
	if err != nil {
		return nil, err
	}
	commits := map[string]string{}
	for _, message := range messages {
		commit, _, _ := strings.Cut(message, "\n")
		for _, id := range sessionsIn(message) {
			commits[id] = commit
		}
	}
	return commits, nil
}

// squashed matches one commit in the message of `git merge --squash`: git's header, and below it that commit's own message, indented.
// Quoted text cannot pass for the header, as none of its lines starts at the margin.
var squashed = regexp.MustCompile(`(?m)^commit [0-9a-f]{40,64}\n(?:Merge: .*\n)?Author: .*\nDate: .*\n((?:(?:    .*)?(?:\n|\z))+)`)

// sessionsIn returns those that the trailers of a message name, and those of the messages that have been squashed into it.
func sessionsIn(message string) (ids []string) {
	for line := range strings.Lines(message) {
		if id, isTrailer := strings.CutPrefix(line, describe.SessionTrailer+": "); isTrailer {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	for _, match := range squashed.FindAllStringSubmatch(message, -1) {
		ids = append(ids, sessionsIn(strings.ReplaceAll(match[1], "\n    ", "\n"))...)
	}
	return ids
}
