package forgetest

// The mock of GitHub: what it holds, and acting on it as a person.

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Workflow stands for a user in Token, which then gives GitHub Actions' own token. That may write, but belongs to no person.
const Workflow = "github-actions[bot]"

// GitHubForge is a Forge on a mock of GitHub Enterprise Server.
type GitHubForge struct {
	t            testing.TB
	api, storage *httptest.Server
	// root holds the bare repository.
	root string

	mutex      sync.Mutex
	lastID     int
	issues     []*issue
	labels     []string
	statuses   []status
	checkRuns  []CheckRun
	workflows  []WorkflowRun
	rulesets   []ruleset
	classic    map[string][]string
	isArchived bool
	knobs
}

var _ Forge = (*GitHubForge)(nil)

// issue is also a pull request, if it has a Branch.
type issue struct {
	Pull
	author, headOwner  string
	labels             []string
	created, updated   time.Time
	isDeleted, isMoved bool
	comments           []remark
	reviews            []review
}

type remark struct {
	Comment
	id      int
	created time.Time
	path    string
	line    int
	hunk    string
}

type review struct {
	remark
	verdict Verdict
	lines   []remark
}

type status struct {
	id                           int
	commit, name, state, summary string
}

type ruleset struct {
	pattern string
	Protection
}

// GitHub starts a mock for one test, with the repository owner/shop.
func GitHub(t testing.TB) *GitHubForge {
	t.Helper()
	if _, err := description(); err != nil {
		t.Fatal(err)
	}
	g := &GitHubForge{t: t, root: t.TempDir(), classic: map[string][]string{}, knobs: knobs{pageSize: 100}}
	g.makeRepository()
	routes := http.NewServeMux()
	routes.HandleFunc(apiPrefix+"/", g.serveAPI)
	routes.HandleFunc("/owner/shop.git/", g.serveGit)
	g.api, g.storage = httptest.NewServer(routes), httptest.NewServer(http.HandlerFunc(g.serveLog))
	t.Cleanup(g.api.Close)
	t.Cleanup(g.storage.Close)
	return g
}

// lock returns what unlocks.
func (g *GitHubForge) lock() func() {
	g.mutex.Lock()
	return g.mutex.Unlock
}

// newID gives numbers that need more than 32 bits, as GitHub's do.
func (g *GitHubForge) newID() int {
	g.lastID++
	return 1<<32 + g.lastID
}

func (g *GitHubForge) Kind() string             { return "github" }
func (g *GitHubForge) Host() string             { return strings.TrimPrefix(g.Site(), "http://") }
func (g *GitHubForge) Site() string             { return g.api.URL }
func (g *GitHubForge) Name() string             { return "shop" }
func (g *GitHubForge) CloneURL() string         { return g.Site() + "/owner/shop.git" }
func (g *GitHubForge) TokenVariable() string    { return "GH_ENTERPRISE_TOKEN" }
func (g *GitHubForge) Token(user string) string { return fmt.Sprintf("mock_%x_0123456789", user) }

// userOf returns "" for a token that is nobody's.
func (g *GitHubForge) userOf(token string) string {
	for _, user := range append([]string{Workflow}, users...) {
		if g.Token(user) == token {
			return user
		}
	}
	return ""
}

func (g *GitHubForge) add(added *issue) *issue {
	added.Number, added.State, added.created, added.updated = len(g.issues)+1, "open", time.Now(), time.Now()
	g.issues = append(g.issues, added)
	return added
}

// change returns an issue or a pull request, and notes that it has changed.
func (g *GitHubForge) change(number int) *issue {
	if number < 1 || number > len(g.issues) {
		g.t.Fatalf("the mock of GitHub has no #%d", number)
	}
	g.followBranches()
	g.issues[number-1].updated = time.Now()
	return g.issues[number-1]
}

func (g *GitHubForge) AddIssue(user, title, text string, labels ...string) int {
	defer g.lock()()
	for _, label := range labels {
		if !hasLabel(g.labels, label) {
			g.labels = append(g.labels, label)
		}
	}
	return g.add(&issue{Pull: Pull{Title: title, Description: text}, author: user, labels: labels}).Number
}

func hasLabel(labels []string, name string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, name) })
}

func (g *GitHubForge) Edit(number int, text string) {
	defer g.lock()()
	g.change(number).Description = text
}

func (g *GitHubForge) CloseIssue(number int) {
	defer g.lock()()
	g.change(number).State = "closed"
}

func (g *GitHubForge) DeleteIssue(number int) {
	defer g.lock()()
	g.change(number).isDeleted = true
}

// MoveIssue transfers an issue to another repository.
func (g *GitHubForge) MoveIssue(number int) {
	defer g.lock()()
	g.change(number).isMoved = true
}

func (g *GitHubForge) IssueIsOpen(number int) bool {
	defer g.lock()()
	return g.issues[number-1].State == "open"
}

func (g *GitHubForge) Pulls() (pulls []Pull) {
	defer g.lock()()
	g.followBranches()
	for _, issue := range g.issues {
		if issue.Branch != "" {
			pulls = append(pulls, issue.Pull)
		}
	}
	return pulls
}

func (g *GitHubForge) AddForkPull(branch string) int {
	defer g.lock()()
	return g.add(&issue{Pull: Pull{Title: "From a fork", Branch: branch, Base: "main", Head: g.branches()[branch]}, author: Stranger, headOwner: Stranger}).Number
}

func (g *GitHubForge) SetStatus(commit, name, state, summary string) {
	defer g.lock()()
	g.statuses = slices.DeleteFunc(g.statuses, func(old status) bool { return old.commit == commit && strings.EqualFold(old.name, name) })
	g.statuses = append(g.statuses, status{g.newID(), commit, name, state, summary})
}

func (g *GitHubForge) newRemark(user, text string) remark {
	return remark{Comment: Comment{user, text}, id: g.newID(), created: time.Now()}
}

func (g *GitHubForge) Comment(user string, pull int, text string) {
	defer g.lock()()
	changed := g.change(pull)
	changed.comments = append(changed.comments, g.newRemark(user, text))
}

func (g *GitHubForge) Review(user string, pull int, verdict Verdict, text string, comments ...LineComment) {
	defer g.lock()()
	changed := g.change(pull)
	if user == changed.author && (verdict == Approved || verdict == ChangesRequested) {
		g.t.Fatalf("%s cannot give a verdict on their own pull request", user)
	}
	added := review{remark: g.newRemark(user, text), verdict: verdict}
	for _, comment := range comments {
		line := g.newRemark(user, comment.Text)
		line.path, line.line, line.hunk = comment.Path, comment.Line, g.hunk(changed.Pull, comment)
		added.lines = append(added.lines, line)
	}
	changed.reviews = append(changed.reviews, added)
}

func (g *GitHubForge) DismissReviews(pull int) {
	defer g.lock()()
	reviews := g.change(pull).reviews
	for i := range reviews {
		if reviews[i].verdict == ChangesRequested {
			reviews[i].verdict = "DISMISSED"
		}
	}
}

func (g *GitHubForge) CommentsOf(pull int) (comments []Comment) {
	defer g.lock()()
	for _, comment := range g.issues[pull-1].comments {
		comments = append(comments, comment.Comment)
	}
	return comments
}

var closingWords = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)`)

func (g *GitHubForge) Merge(pull int) {
	defer g.lock()()
	merged := g.change(pull)
	tree, err := g.git("merge-tree", "--write-tree", "refs/heads/"+merged.Base, merged.Head)
	if err != nil || merged.State != "open" {
		g.t.Fatalf("#%d is %s, and cannot be merged: %s", pull, merged.State, tree)
	}
	commit := g.mustGit("commit-tree", tree, "-p", "refs/heads/"+merged.Base, "-p", merged.Head, "-m", fmt.Sprint("Merge pull request #", pull))
	g.mustGit("update-ref", "refs/heads/"+merged.Base, commit)
	merged.State, merged.IsDraft = "merged", false
	for _, match := range closingWords.FindAllStringSubmatch(merged.Description, -1) {
		if closed := g.numbered(match[1]); closed != nil && closed.Branch == "" && merged.Base == "main" {
			closed.State = "closed"
		}
	}
}

func (g *GitHubForge) ClosePull(pull int) { g.CloseIssue(pull) }

// Protect makes a ruleset.
func (g *GitHubForge) Protect(pattern string, protection Protection) {
	defer g.lock()()
	g.rulesets = append(g.rulesets, ruleset{pattern, protection})
	if protection.RefusesPush {
		g.mustGit("config", "--add", "mock.refused", pattern)
	}
}

// ProtectClassically requires checks in the way that is older than rulesets.
func (g *GitHubForge) ProtectClassically(branch string, requiredChecks ...string) {
	defer g.lock()()
	g.classic[branch] = requiredChecks
}

func (g *GitHubForge) Archive() {
	defer g.lock()()
	g.isArchived = true
}

// AwaitFirstPush has nothing to wait for, as the mock reads its repository each time.
func (g *GitHubForge) AwaitFirstPush() {}
