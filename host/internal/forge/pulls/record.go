// Package pulls is apx's end of pull requests: what it stores of each, and how it starts apx-forge, which does the work.
package pulls

import (
	"slices"
	"time"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// Standing is one word for how a pull request stood when it was last seen.
type Standing string

// The standings. Only Waiting and Working are not an end of following it.
const (
	// Unopened has been begun, and may have been pushed. Open has not been judged as it is now.
	Unopened Standing = "unopened"
	Open     Standing = "open"
	// Waiting is for its checks, and Working for the runtime.
	Waiting Standing = "waiting"
	Working Standing = "working"
	// Green has passed all of its checks, of which there is at least one, and has no comment unanswered.
	Green       Standing = "green"
	Merged      Standing = "merged"
	Closed      Standing = "closed"
	OutOfRounds Standing = "out_of_rounds"
	NeedsPerson Standing = "needs_person"
)

// IsSuccess tells whether nothing is left to do for it.
func (s Standing) IsSuccess() bool { return s == Green || s == Merged }

// IsOver tells that nothing can be pushed to it any more.
func (s Standing) IsOver() bool { return s == Merged || s == Closed }

// Subject is what a pull request is of: a session's worktree, or the branch that a batch has landed on.
type Subject struct {
	// Project is the id of the one that has it.
	Project string `json:"project"`
	Session string `json:"session"`
	Batch   string `json:"batch"`
}

// Name is what the user calls it.
func (s Subject) Name() string { return s.Session + s.Batch }

// Summary is what users and scripts are told of a pull request. docs/formats.md describes each key.
type Summary struct {
	Subject
	// Number is 0 while it is Unopened.
	Number  int    `json:"number"`
	URL     string `json:"url"`
	Title   string `json:"title"`
	Branch  string `json:"branch"`
	Base    string `json:"base"`
	IsDraft bool   `json:"draft"`
	Issues  []int  `json:"issues"`
	// Commit is the last that apx has pushed, Tree its files, and Checks the commands that those have passed.
	Commit string   `json:"commit"`
	Tree   string   `json:"tree"`
	Checks []string `json:"checks"`
	// Standing is that of the commit Head, at the time Seen. Detail says why.
	Standing Standing  `json:"standing"`
	Detail   string    `json:"detail"`
	Head     string    `json:"head"`
	Seen     time.Time `json:"seen"`
	// Rounds counts how often it has gone back to a session.
	Rounds     int  `json:"rounds"`
	IsFollowed bool `json:"followed"`
}

// Describe returns its standing with the reason.
func (s Summary) Describe() string {
	switch {
	case s.Detail == "":
		return string(s.Standing)
	case s.Standing == Waiting || s.Standing == Working:
		return string(s.Standing) + " " + s.Detail
	}
	return string(s.Standing) + ": " + s.Detail
}

// Record is all that is stored of a pull request. Only the holder of its lock writes it.
type Record struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Summary
	Repository forge.Repository `json:"repository"`
	// Checkout is the folder of the user's repository, and CheckoutID its id, by which it is found after a move.
	Checkout   string `json:"checkout"`
	CheckoutID string `json:"checkout_id"`

	// Parts are the tasks whose work it holds.
	Parts []Part `json:"parts"`
	// Landed is where a batch's own branch was when it was last pushed.
	Landed string `json:"landed,omitempty"`
	// Pushing is a push that has been begun, and may have arrived.
	Pushing *Push `json:"pushing,omitempty"`
	// Described is the commit that its description speaks of. Told counts the first of the parts, which that has been given, and is not given again.
	Described string `json:"described,omitempty"`
	Told      int    `json:"told,omitempty"`

	// Handled has a key for each failure and comment that has gone to a session.
	Handled []string `json:"handled,omitempty"`
	// Round is the last, until its work has been pushed and its comments answered.
	Round *Round `json:"round,omitempty"`
	// Usual has the names of the checks that any of its commits has had, and HeadSince is when Head was first seen.
	Usual     []string  `json:"usual,omitempty"`
	HeadSince time.Time `json:"head_since,omitzero"`
}

// Part is one task of a pull request.
type Part struct {
	// Name and Subject are a batch's for it.
	Name    string `json:"name,omitempty"`
	Subject string `json:"subject,omitempty"`
	// Session is the first run in its worktree.
	Session string `json:"session"`
	// Check must go on passing, whichever task changes the branch.
	Check service.StoredCheck `json:"check"`
	// From and To are the trees of its worktree's change when that was last pushed. Only what is newer is pushed again,
	// so that nothing comes back which a colleague has taken out.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Turn is its last attempt that has been seen to. Abandoned is the tree of one whose work was not pushed, and is not to be.
	Turn      string `json:"turn,omitempty"`
	Abandoned string `json:"abandoned,omitempty"`
}

// Push is all that a record takes over once a commit is on the branch.
type Push struct {
	Commit string   `json:"commit"`
	Tree   string   `json:"tree"`
	Checks []string `json:"checks"`
	Parts  []Part   `json:"parts"`
	Landed string   `json:"landed,omitempty"`
}

// Round is one follow-up. It is stored before that is started, so that starting it again starts nothing.
type Round struct {
	UUID string `json:"uuid"`
	// Session is that of the part which it goes to.
	Session string `json:"session"`
	// Feedback is what the forge has said, as the prompt has it, with secrets blanked.
	Feedback string `json:"feedback"`
	// Subject is that of its commit.
	Subject string `json:"subject"`
	// Answerer is the UUID of the follow-up that got comments to which people are owed an answer, if any. It may be an earlier round's.
	Answerer string `json:"answerer,omitempty"`
	// Before is the last commit that apx had pushed when it began.
	Before string `json:"before"`
}

// PartOf returns that of a session, which is new if nothing of it has been pushed.
func (r *Record) PartOf(session string) Part {
	for _, part := range r.Parts {
		if part.Session == session {
			return part
		}
	}
	return Part{Session: session}
}

// Arrived takes a push over.
func (r *Record) Arrived(push Push) {
	r.Commit, r.Tree, r.Checks, r.Parts, r.Landed, r.Pushing = push.Commit, push.Tree, push.Checks, push.Parts, push.Landed, nil
	if r.Number != 0 {
		r.Judge(push.Commit, Open, "")
	}
}

// Judge notes how a commit stands.
func (r *Record) Judge(head string, standing Standing, detail string) {
	now := time.Now().UTC().Truncate(time.Second)
	if head != r.Head {
		r.HeadSince = now
	}
	r.Head, r.Standing, r.Detail, r.Seen = head, standing, detail, now
}

// TakeParts returns the parts with some newer ones, each in the place of the one for its session.
func (r *Record) TakeParts(newer ...Part) []Part {
	parts, places := slices.Clone(r.Parts), map[string]int{}
	for i, part := range parts {
		places[part.Session] = i
	}
	for _, part := range newer {
		if i, isKnown := places[part.Session]; isKnown {
			parts[i] = part
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

// Saw notes what the forge has said. A judgement of another commit no longer holds.
func (r *Record) Saw(pull forge.Pull) {
	r.Number, r.URL, r.Base, r.IsDraft = pull.Number, pull.URL, pull.Base, pull.IsDraft
	switch {
	case pull.State != forge.Open:
		r.Judge(pull.Head, Standing(pull.State), "")
	case pull.Head != r.Head || r.Standing == Unopened || r.Standing.IsOver():
		r.Judge(pull.Head, Open, "")
	}
}
