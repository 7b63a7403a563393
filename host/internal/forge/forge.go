// Package forge has what apx knows of GitHub, Gitea and Forgejo, in its own words. It links no library of theirs.
package forge

import (
	"context"
	"time"
)

// Client is one repository on a forge. Each list has all of its pages.
// An error is an Unavailable if another try may work, and otherwise names the cause and the next step.
type Client interface {
	// DefaultBranch also shows that the token is good, and that it can read the repository.
	DefaultBranch(ctx context.Context) (string, error)
	// CheckMayOpen refuses, as far as the forge tells beforehand, a token or a repository with which no pull request could be opened.
	CheckMayOpen(ctx context.Context) error
	// Rules are those of a branch, which need not exist.
	Rules(ctx context.Context, branch string) (Rules, error)
	// MayWrite tells whether a person may push to the repository. It is false for a bot, and for an account that is gone.
	MayWrite(ctx context.Context, user string) (bool, error)

	// Issue refuses a number that is a pull request's, or that of an issue which was deleted or moved to another repository.
	Issue(ctx context.Context, number int) (Issue, error)
	// Issues returns the open ones with a label, oldest first. It refuses a label that does not exist.
	Issues(ctx context.Context, label string) ([]Issue, error)

	Pull(ctx context.Context, number int) (Pull, error)
	// OpenPulls returns those whose branch is in the repository itself, and not in a fork.
	OpenPulls(ctx context.Context) ([]Pull, error)
	// PullsFrom returns those of one of the repository's own branches, open or not, newest first.
	PullsFrom(ctx context.Context, branch string) ([]Pull, error)
	// RecentPulls returns those that have changed last, open or not, in one request.
	RecentPulls(ctx context.Context) ([]Pull, error)
	// CreatePull is sent once, and never repeated by the client itself.
	CreatePull(ctx context.Context, pull NewPull) (Pull, error)
	SetDescription(ctx context.Context, number int, description string) error

	// Checks returns the latest of each name on a commit, sorted by name.
	Checks(ctx context.Context, commit string) ([]Check, error)
	// Log returns the last MaxLog bytes of a failed check's log, or "" if the forge has none or will not give it.
	Log(ctx context.Context, check Check) (string, error)

	// Comments returns what anyone has said of a pull request, oldest first. It leaves out empty texts, reviews that are not yet submitted
	// or have been dismissed, the text of an approval but not its comments on lines, and threads that are known to be resolved.
	Comments(ctx context.Context, number int) ([]Comment, error)
	// AddComment is sent once, as CreatePull is.
	AddComment(ctx context.Context, number int, text string) error
}

// Access is all that a Client is made from.
type Access struct {
	Repository
	Token string
	// TokenSource names where the token is from, for messages.
	TokenSource string
}

// MaxLog is how much of a check's log is read.
const MaxLog = 4 << 20

// Rules are what a branch's protection asks.
type Rules struct {
	// RefusesPush tells that the token's user is known not to be allowed to push a new commit there.
	RefusesPush bool
	// RequiredChecks are the names of the checks that a pull request into it must pass. Each may be a glob.
	RequiredChecks []string
}

// Issue is one in the tracker.
type Issue struct {
	Number int    `json:"number"`
	URL    string `json:"url"`
	Title  string `json:"title"`
	Text   string `json:"text"`
	IsOpen bool   `json:"is_open"`
}

// PullState tells whether a pull request is still open.
type PullState string

// The states of a pull request.
const (
	Open   PullState = "open"
	Merged PullState = "merged"
	Closed PullState = "closed"
)

// Pull is a pull request.
type Pull struct {
	Number int       `json:"number"`
	URL    string    `json:"url"`
	State  PullState `json:"state"`
	// Branch is the one that it comes from, and Head its last commit. Base is the branch that it goes into.
	Branch      string `json:"branch"`
	Head        string `json:"head"`
	Base        string `json:"base"`
	Description string `json:"-"`
	IsDraft     bool   `json:"is_draft"`
	// HasConflict tells that it is known to conflict with its base. Only Client.Pull need set it.
	HasConflict bool `json:"-"`
	// Updated moves on with each push and comment, but not with a check.
	Updated time.Time `json:"updated"`
}

// NewPull is a pull request to open.
type NewPull struct {
	Branch, Base, Title, Description string
	IsDraft                          bool
}

// CheckState is how a check stands.
type CheckState string

// The states of a check. One that is Stopped has ended with no verdict on the code: it was cancelled, or a person must allow it first.
// One that is Skipped, or neutral, counts neither way.
const (
	Pending CheckState = "pending"
	Passed  CheckState = "passed"
	Failed  CheckState = "failed"
	Stopped CheckState = "stopped"
	Skipped CheckState = "skipped"
)

// Check is a status or a job of CI. A workflow that is under way is a pending one too, since it may start more jobs.
type Check struct {
	Name  string
	State CheckState
	// Summary is what the check says of itself, and URL where a person can read more. apx never fetches that.
	Summary, URL string
	// LogKey is by what its Client finds the log, and is empty if there is none.
	LogKey string
}

// Comment is a comment, the text of a review, or a review's comment on some lines.
type Comment struct {
	// ID is unique among all three kinds, and stays the same after an edit.
	ID     string
	Author string
	Text   string
	// Path, Line and Hunk are set for a comment on lines. Line is 0 for one on a whole file, and Hunk is the diff that ends with the line.
	Path string
	Line int
	Hunk string
}

// Unavailable is a forge that cannot be reached, has failed on its side, or wants a rest.
type Unavailable struct {
	// Until is set if it has said when to ask again.
	Until time.Time
	Err   error
}

func (u *Unavailable) Error() string { return u.Err.Error() }

func (u *Unavailable) Unwrap() error { return u.Err }
