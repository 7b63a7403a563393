// Package forgetest gives tests a forge on loopback: a real Gitea, or a mock of GitHub that is held to GitHub's description of its API.
package forgetest

// The users of each forge. Owner administers the repository, Colleague may write to it, and Stranger may only read and comment.
const (
	Owner     = "owner"
	Colleague = "colleague"
	Stranger  = "stranger"
)

// Forge is a private repository of Owner's, as people use it. It starts empty, and its default branch is main.
// A method that cannot do its work fails the test. One that takes no user acts as Owner.
type Forge interface {
	// Kind and Host are as in apx's settings.
	Kind() string
	Host() string
	// Site is the address of the forge's pages, and Name the repository's name without its owner.
	Site() string
	Name() string
	// CloneURL holds no token. Git must give one as the password, with any user name.
	CloneURL() string
	TokenVariable() string
	Token(user string) string

	// AwaitFirstPush waits until the forge no longer takes the repository for empty.
	AwaitFirstPush()

	// AddIssue makes the labels that do not exist yet.
	AddIssue(user, title, text string, labels ...string) int
	// Edit replaces the text of an issue or a pull request.
	Edit(number int, text string)
	CloseIssue(number int)
	DeleteIssue(number int)
	IssueIsOpen(number int) bool

	// Pulls returns all, oldest first. On Gitea a head follows its branch only after a moment.
	Pulls() []Pull
	// AddForkPull opens a pull request of Stranger's, from a fork's copy of a branch into main.
	AddForkPull(branch string) int
	// SetStatus takes the state pending, success, failure or error.
	SetStatus(commit, name, state, summary string)
	Comment(user string, pull int, text string)
	// Review can approve or ask for changes only if the user has not opened the pull request.
	Review(user string, pull int, verdict Verdict, text string, comments ...LineComment)
	// DismissReviews dismisses each review that has asked for changes.
	DismissReviews(pull int)
	// CommentsOf leaves out reviews.
	CommentsOf(pull int) []Comment
	// Merge marks a draft as ready, and makes a merge commit.
	Merge(pull int)
	ClosePull(pull int)
	// Protect binds Owner too. In the pattern, * matches no slash.
	Protect(pattern string, protection Protection)
	Archive()
}

// Pull is a pull request.
type Pull struct {
	Number int
	// Title is without the prefix by which Gitea marks a draft.
	Title, Description string
	Branch, Base, Head string
	IsDraft            bool
	// State is open, merged or closed.
	State string
}

// Comment is one under a pull request.
type Comment struct{ Author, Text string }

// LineComment is a review's comment on a line of a file as the pull request has it.
type LineComment struct {
	Path string
	Line int
	Text string
}

// Verdict is that of a review.
type Verdict string

// The verdicts. A review that is Unsubmitted is seen only by its author.
const (
	Approved         Verdict = "APPROVED"
	ChangesRequested Verdict = "CHANGES_REQUESTED"
	Commented        Verdict = "COMMENTED"
	Unsubmitted      Verdict = "PENDING"
)

// Protection is that of some branches.
type Protection struct {
	RefusesPush    bool
	RequiredChecks []string
}

type object = map[string]any

var users = []string{Owner, Colleague, Stranger}
