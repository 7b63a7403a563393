package forgetest

// The pull requests and reviews of the mock of GitHub.

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

func (g *GitHubForge) pullFields(pull *issue) object {
	fields := g.sharedFields(pull)
	fields["draft"] = pull.IsDraft
	fields["head"] = object{"ref": pull.Branch, "label": pull.headOwner + ":" + pull.Branch, "sha": pull.Head, "repo": repositoryOf(pull.headOwner)}
	fields["base"] = object{"ref": pull.Base, "label": Owner + ":" + pull.Base, "repo": repositoryOf(Owner)}
	if pull.State == "merged" {
		fields["merged_at"] = stamp(pull.updated)
	}
	return fields
}

// allPullFields adds those that a list lacks.
func (g *GitHubForge) allPullFields(pull *issue) object {
	fields := g.pullFields(pull)
	fields["merged"], fields["mergeable_state"] = pull.State == "merged", "unknown"
	if pull.State == "open" {
		_, err := g.git("merge-tree", "--write-tree", "refs/heads/"+pull.Base, pull.Head)
		fields["mergeable"], fields["mergeable_state"] = err == nil, map[bool]string{true: "clean", false: "dirty"}[err == nil]
	}
	return fields
}

// askedPull returns nil if there is none with the number in the path.
func (g *GitHubForge) askedPull(c *call) *issue {
	if found := g.numbered(c.path["pull_number"]); found != nil && found.Branch != "" {
		return found
	}
	return nil
}

func (g *GitHubForge) getPull(c *call) (int, any) {
	if pull := g.askedPull(c); pull != nil {
		return http.StatusOK, g.allPullFields(pull)
	}
	return notFound()
}

// listPulls ignores a head that names no owner, as GitHub does.
func (g *GitHubForge) listPulls(c *call) (int, any) {
	direction := "asc"
	if cmp.Or(c.query.Get("sort"), "created") == "created" {
		direction = "desc"
	}
	owner, branch, hasHead := strings.Cut(c.query.Get("head"), ":")
	var pulls []object
	for _, pull := range g.listed(c, direction) {
		if pull.Branch != "" && (!hasHead || strings.EqualFold(owner, pull.headOwner) && branch == pull.Branch) && pull.Base == cmp.Or(c.query.Get("base"), pull.Base) {
			pulls = append(pulls, g.pullFields(pull))
		}
	}
	return http.StatusOK, g.onePage(c, pulls)
}

func (g *GitHubForge) createPull(c *call) (int, any) {
	var asked struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	_ = json.NewDecoder(c.request.Body).Decode(&asked)
	branch, tips := strings.TrimPrefix(asked.Head, Owner+":"), g.branches()
	switch {
	case asked.Title == "":
		return invalid(object{"code": "missing_field", "field": "title"})
	case len([]rune(asked.Body)) > maxBody:
		return tooLong()
	case tips[branch] == "":
		return invalid(object{"code": "invalid", "field": "head"})
	case tips[asked.Base] == "":
		return invalid(object{"code": "invalid", "field": "base"})
	case slices.ContainsFunc(g.issues, func(i *issue) bool {
		return i.State == "open" && i.headOwner == Owner && i.Branch == branch && i.Base == asked.Base
	}):
		return invalid(object{"code": "custom", "message": "A pull request already exists for owner:" + branch + "."})
	case g.mustGit("rev-list", "-1", tips[asked.Base]+".."+tips[branch]) == "":
		return invalid(object{"code": "custom", "message": fmt.Sprintf("No commits between %s and %s", asked.Base, branch)})
	}
	added := g.add(&issue{Pull: Pull{Title: asked.Title, Description: asked.Body, Branch: branch, Base: asked.Base, IsDraft: asked.Draft}, author: c.user, headOwner: Owner})
	g.followBranches()
	return http.StatusCreated, g.allPullFields(added)
}

func (g *GitHubForge) updatePull(c *call) (int, any) {
	pull := g.askedPull(c)
	if pull == nil {
		return notFound()
	}
	asked := struct{ Title, Body, Base string }{pull.Title, pull.Description, pull.Base}
	_ = json.NewDecoder(c.request.Body).Decode(&asked)
	if len([]rune(asked.Body)) > maxBody {
		return tooLong()
	}
	pull.Title, pull.Description, pull.Base, pull.updated = asked.Title, asked.Body, asked.Base, time.Now()
	return http.StatusOK, g.allPullFields(pull)
}

func (r review) isSeenBy(user string) bool { return r.verdict != Unsubmitted || r.Author == user }

func (g *GitHubForge) listReviews(c *call) (int, any) {
	pull := g.askedPull(c)
	if pull == nil {
		return notFound()
	}
	var reviews []object
	for _, review := range pull.reviews {
		fields := remarkFields(review.remark)
		fields["state"] = review.verdict
		if review.verdict != Unsubmitted {
			fields["submitted_at"] = fields["created_at"]
		}
		delete(fields, "created_at")
		if review.isSeenBy(c.user) {
			reviews = append(reviews, fields)
		}
	}
	return http.StatusOK, g.onePage(c, reviews)
}

func (g *GitHubForge) listLineComments(c *call) (int, any) {
	pull := g.askedPull(c)
	if pull == nil {
		return notFound()
	}
	var comments []object
	for _, review := range pull.reviews {
		for _, line := range review.lines {
			fields := remarkFields(line)
			fields["pull_request_review_id"], fields["path"], fields["diff_hunk"], fields["subject_type"] = review.id, line.path, line.hunk, "file"
			if line.line != 0 {
				fields["line"], fields["original_line"], fields["subject_type"] = line.line, line.line, "line"
			}
			if review.isSeenBy(c.user) {
				comments = append(comments, fields)
			}
		}
	}
	return http.StatusOK, g.onePage(c, comments)
}
