package forgetest

// The issues, labels and comments of the mock of GitHub.

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// elsewhere is the repository to which issues are moved.
const elsewhere = "elsewhere"

func stamp(at time.Time) string { return at.UTC().Format(time.RFC3339) }

// numbered returns nil if there is no such issue or pull request.
func (g *GitHubForge) numbered(text string) *issue {
	if number, _ := strconv.Atoi(text); number >= 1 && number <= len(g.issues) {
		return g.issues[number-1]
	}
	return nil
}

func (i *issue) openOrClosed() string { return strings.Replace(i.State, "merged", "closed", 1) }

// sharedFields are those that an issue and a pull request both have.
func (g *GitHubForge) sharedFields(i *issue) object {
	labels, folder := []object{}, "/issues/"
	for _, name := range i.labels {
		labels = append(labels, object{"name": name})
	}
	if i.Branch != "" {
		folder = "/pull/"
	}
	return object{
		"id": 1000 + i.Number, "number": i.Number, "title": i.Title, "body": orNull(i.Description), "state": i.openOrClosed(), "labels": labels,
		"user": account(i.author), "html_url": g.page(folder, i.Number), "created_at": stamp(i.created), "updated_at": stamp(i.updated),
	}
}

func (g *GitHubForge) issueFields(i *issue) object {
	fields := g.sharedFields(i)
	fields["repository_url"] = repositoryOf(Owner)["url"]
	if i.Branch != "" {
		fields["pull_request"] = object{"html_url": fields["html_url"]}
	}
	return fields
}

func (g *GitHubForge) getIssue(c *call) (int, any) {
	found := g.numbered(c.path["issue_number"])
	switch {
	case found == nil:
		return notFound()
	case found.isDeleted:
		return refusal(http.StatusGone, "This issue was deleted")
	case c.path["repo"] == elsewhere:
		fields := g.issueFields(found)
		fields["repository_url"] = "https://unused.invalid/repos/owner/" + elsewhere
		return http.StatusOK, fields
	case found.isMoved:
		c.header.Set("Location", g.Site()+apiPrefix+"/repos/owner/"+elsewhere+"/issues/"+c.path["issue_number"])
		return refusal(http.StatusMovedPermanently, "Moved Permanently")
	}
	return http.StatusOK, g.issueFields(found)
}

// listed returns the issues and pull requests in the state and the order that are asked for.
func (g *GitHubForge) listed(c *call, defaultDirection string) []*issue {
	state := cmp.Or(c.query.Get("state"), "open")
	issues := slices.DeleteFunc(slices.Clone(g.issues), func(i *issue) bool {
		return i.isDeleted || i.isMoved || state != "all" && state != i.openOrClosed()
	})
	if c.query.Get("sort") == "updated" {
		slices.SortStableFunc(issues, func(a, b *issue) int { return a.updated.Compare(b.updated) })
	}
	if cmp.Or(c.query.Get("direction"), defaultDirection) == "desc" {
		slices.Reverse(issues)
	}
	return issues
}

func (g *GitHubForge) listIssues(c *call) (int, any) {
	wanted := strings.FieldsFunc(c.query.Get("labels"), func(r rune) bool { return r == ',' })
	var issues []object
	for _, issue := range g.listed(c, "desc") {
		if !slices.ContainsFunc(wanted, func(name string) bool { return !hasLabel(issue.labels, strings.TrimSpace(name)) }) {
			issues = append(issues, g.issueFields(issue))
		}
	}
	return http.StatusOK, g.onePage(c, issues)
}

func (g *GitHubForge) listLabels(c *call) (int, any) {
	var labels []object
	for _, name := range g.labels {
		labels = append(labels, object{"name": name})
	}
	return http.StatusOK, g.onePage(c, labels)
}

// remarkFields calls even Stranger a collaborator, as GitHub does anyone who was invited to read.
func remarkFields(r remark) object {
	association := cmp.Or(map[string]string{Owner: "OWNER", Colleague: "COLLABORATOR", Stranger: "COLLABORATOR"}[r.Author], "NONE")
	return object{"id": r.id, "user": account(r.Author), "body": r.Text, "author_association": association, "created_at": stamp(r.created)}
}

func (g *GitHubForge) listComments(c *call) (int, any) {
	found := g.numbered(c.path["issue_number"])
	if found == nil {
		return notFound()
	}
	var comments []object
	for _, comment := range found.comments {
		comments = append(comments, remarkFields(comment))
	}
	return http.StatusOK, g.onePage(c, comments)
}

// maxBody is the most characters that GitHub takes in a comment or a description.
const maxBody = 65536

func tooLong() (int, any) {
	return invalid(object{"code": "custom", "field": "body", "message": "body is too long (maximum is 65536 characters)"})
}

func (g *GitHubForge) createComment(c *call) (int, any) {
	var asked struct{ Body string }
	found := g.numbered(c.path["issue_number"])
	if found == nil || json.NewDecoder(c.request.Body).Decode(&asked) != nil {
		return notFound()
	}
	if len([]rune(asked.Body)) > maxBody {
		return tooLong()
	}
	added := g.newRemark(c.user, asked.Body)
	found.comments, found.updated = append(found.comments, added), time.Now()
	return http.StatusCreated, remarkFields(added)
}
