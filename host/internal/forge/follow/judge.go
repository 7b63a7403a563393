package follow

// What to do about a pull request as it is seen, with no I/O.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/publish"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// sight is a pull request at one look.
type sight struct {
	pull   forge.Pull
	checks []forge.Check
	// comments are those of people who may write that have not been handled. strangers counts the others.
	comments  []forge.Comment
	strangers int
	// doubt says why it cannot be told of one of those whether they may write.
	doubt string
	// required has globs for the checks that the base asks for. usual has those of earlier commits, for as long as they may still come.
	required, usual []string
}

// past is what the rounds so far have left.
type past struct {
	handled         []string
	rounds, allowed int
	// unfinished says why the last round's work has not been pushed, and misfit is set if the branch has moved under it.
	unfinished string
	misfit     *publish.Misfit
	// owesAnswer tells that that round was for comments.
	owesAnswer bool
}

// feedback is what a round would send.
type feedback struct {
	failures []forge.Check
	comments []forge.Comment
	misfit   *publish.Misfit
}

// verdict has feedback only if its standing is Working.
type verdict struct {
	standing pulls.Standing
	detail   string
	feedback
}

func failureKey(head string, check forge.Check) string { return "check " + head + " " + check.Name }

func commentKey(comment forge.Comment) string { return "comment " + comment.ID }

func misfitKey(head string) string { return "misfit " + head }

// keys are those by which it counts as handled.
func (f feedback) keys(head string) (keys []string) {
	for _, check := range f.failures {
		keys = append(keys, failureKey(head, check))
	}
	for _, comment := range f.comments {
		keys = append(keys, commentKey(comment))
	}
	if f.misfit != nil {
		keys = append(keys, misfitKey(head))
	}
	return keys
}

func (f feedback) String() string {
	var parts []string
	if len(f.failures) > 0 {
		parts = append(parts, "the failure of "+namesOf(f.failures))
	}
	if len(f.comments) == 1 {
		parts = append(parts, "a comment")
	} else if len(f.comments) > 1 {
		parts = append(parts, fmt.Sprintf("%d comments", len(f.comments)))
	}
	if f.misfit != nil {
		parts = append(parts, "a clash with another's push")
	}
	return strings.Join(parts, " and ")
}

func namesOf(checks []forge.Check) string {
	var names []string
	for _, check := range checks {
		names = append(names, check.Name)
	}
	return plain.Line(strings.Join(names, ", "), 300)
}

func (s sight) inState(state forge.CheckState) []forge.Check {
	return slices.DeleteFunc(slices.Clone(s.checks), func(check forge.Check) bool { return check.State != state })
}

// missing returns the checks that should have reported, and have not.
func (s sight) missing() (names []string) {
	for _, wanted := range slices.Concat(s.required, s.usual) {
		isThere := func(check forge.Check) bool {
			flat := strings.NewReplacer("/", "\x00") // A slash in a check's name is a character like any other.
			return check.Name == wanted || doublestar.MatchUnvalidated(flat.Replace(wanted), flat.Replace(check.Name))
		}
		if !slices.ContainsFunc(s.checks, isThere) && !slices.Contains(names, wanted) {
			names = append(names, wanted)
		}
	}
	return names
}

func judge(s sight, p past) verdict {
	if s.pull.State != forge.Open {
		return verdict{standing: pulls.Standing(s.pull.State)}
	}
	if pending := s.inState(forge.Pending); len(pending) > 0 {
		return verdict{standing: pulls.Waiting, detail: "for " + namesOf(pending)}
	}
	failed := s.inState(forge.Failed)
	news := feedback{comments: s.comments}
	news.failures = slices.DeleteFunc(slices.Clone(failed), func(check forge.Check) bool { return slices.Contains(p.handled, failureKey(s.pull.Head, check)) })
	if !slices.Contains(p.handled, misfitKey(s.pull.Head)) {
		news.misfit = p.misfit
	}
	missing, stopped, hasPassed := s.missing(), s.inState(forge.Stopped), len(s.inState(forge.Passed)) > 0
	isGreen := hasPassed && len(failed)+len(stopped)+len(missing) == 0
	switch {
	case isGreen && len(s.comments) == 0 && s.doubt != "":
		return verdict{standing: pulls.NeedsPerson, detail: "its checks have passed, but a comment may be unanswered: " + s.doubt}
	case isGreen && len(s.comments) == 0 && !p.owesAnswer: // Someone else may have mended what the last round could not.
		return verdict{standing: pulls.Green, detail: s.remarks("all of its checks have passed, and no comment is unanswered")}
	case news.String() != "" && p.rounds >= p.allowed:
		return verdict{standing: pulls.OutOfRounds, detail: fmt.Sprintf("it has had %d, and still has %s; --rounds %d allows another", p.rounds, news, p.rounds+1)}
	case news.String() != "":
		return verdict{standing: pulls.Working, detail: "on " + news.String(), feedback: news}
	case p.unfinished != "":
		return verdict{standing: pulls.NeedsPerson, detail: p.unfinished}
	case len(failed) > 0:
		return verdict{standing: pulls.NeedsPerson, detail: namesOf(failed) + " has failed, and the runtime has changed nothing for that; run it again on the forge, or say more in a comment"}
	case len(stopped) > 0:
		return verdict{standing: pulls.NeedsPerson, detail: namesOf(stopped) + " was cancelled, or must be allowed to run; see to that on the forge"}
	case hasPassed:
		return verdict{standing: pulls.Waiting, detail: "for " + plain.Line(strings.Join(missing, ", "), 300) + " to report"}
	case len(s.checks) > 0:
		return verdict{standing: pulls.Waiting, detail: s.remarks("for a check to pass, as all were skipped; some run only once a draft is ready")}
	}
	return verdict{standing: pulls.Waiting, detail: s.remarks(fmt.Sprintf("for a check, as %.12s has none yet", s.pull.Head))}
}

// remarks adds what a person should know, but that decides nothing.
func (s sight) remarks(detail string) string {
	if s.pull.HasConflict {
		detail += "; it conflicts with " + s.pull.Base
	}
	if s.strangers > 0 {
		detail += fmt.Sprintf("; comments left out, as their authors may not write to the repository: %d", s.strangers)
	}
	return detail
}
