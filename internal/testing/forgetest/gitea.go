package forgetest

// Acting on a real Gitea as a person.

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const draftPrefix = "WIP: "

// GiteaForge is a Forge on a real Gitea.
type GiteaForge struct {
	t      testing.TB
	server *giteaServer
	name   string
	labels map[string]int
}

var _ Forge = (*GiteaForge)(nil)

func (s *giteaServer) newRepository(t testing.TB, name string) *GiteaForge {
	g := &GiteaForge{t: t, server: s, name: name, labels: map[string]int{}}
	g.Call(Owner, "POST", "/user/repos", object{"name": name, "default_branch": "main", "private": true}, nil)
	g.Call(Owner, "PUT", "collaborators/"+Colleague, object{"permission": "write"}, nil)
	g.Call(Owner, "PUT", "collaborators/"+Stranger, object{"permission": "read"}, nil)
	return g
}

// Call asks Gitea's API, and decodes the reply unless that is nil. A path that does not start with a slash is under the repository.
func (g *GiteaForge) Call(user, method, path string, body, reply any) {
	g.t.Helper()
	if err := g.try(user, method, path, body, reply); err != nil {
		g.t.Fatal(err)
	}
}

func (g *GiteaForge) try(user, method, path string, body, reply any) error {
	if !strings.HasPrefix(path, "/") {
		path = strings.TrimSuffix("/repos/"+Owner+"/"+g.name+"/"+path, "/")
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, g.Site()+"/api/v1"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.SetBasicAuth(user, g.Token(user))
	if strings.HasSuffix(path, "/tokens") { // A token cannot make another.
		request.SetBasicAuth(user, "a-password-of-"+user)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := giteaClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s as %s: %s: %s", method, path, user, response.Status, text)
	}
	if err != nil || reply == nil {
		return err
	}
	return json.Unmarshal(text, reply)
}

// TokenWith makes a token that has only some scopes, such as read:repository.
func (g *GiteaForge) TokenWith(user string, scopes ...string) string {
	var token struct{ SHA1 string }
	g.Call(user, "POST", "/users/"+user+"/tokens", object{"name": fmt.Sprint(g.name, scopes), "scopes": scopes}, &token)
	return token.SHA1
}

func (g *GiteaForge) Kind() string             { return "gitea" }
func (g *GiteaForge) Host() string             { return strings.TrimPrefix(g.Site(), "http://") }
func (g *GiteaForge) Site() string             { return g.server.site }
func (g *GiteaForge) Name() string             { return g.name }
func (g *GiteaForge) CloneURL() string         { return g.Site() + "/" + Owner + "/" + g.name + ".git" }
func (g *GiteaForge) TokenVariable() string    { return "GITEA_TOKEN" }
func (g *GiteaForge) Token(user string) string { return g.server.tokens[user] }

func (g *GiteaForge) AddIssue(user, title, text string, labels ...string) int {
	var issue struct{ Number int }
	g.Call(user, "POST", "issues", object{"title": title, "body": text}, &issue)
	for _, name := range labels {
		if g.labels[name] == 0 {
			var label struct{ ID int }
			g.Call(Owner, "POST", "labels", object{"name": name, "color": "#00aabb"}, &label)
			g.labels[name] = label.ID
		}
		g.Call(Owner, "POST", fmt.Sprintf("issues/%d/labels", issue.Number), object{"labels": []int{g.labels[name]}}, nil)
	}
	return issue.Number
}

func (g *GiteaForge) Edit(number int, text string) {
	g.Call(Owner, "PATCH", fmt.Sprint("issues/", number), object{"body": text}, nil)
}

func (g *GiteaForge) CloseIssue(number int) {
	g.Call(Owner, "PATCH", fmt.Sprint("issues/", number), object{"state": "closed"}, nil)
}

func (g *GiteaForge) DeleteIssue(number int) {
	g.Call(Owner, "DELETE", fmt.Sprint("issues/", number), nil, nil)
}

func (g *GiteaForge) IssueIsOpen(number int) bool {
	var issue struct{ State string }
	g.Call(Owner, "GET", fmt.Sprint("issues/", number), nil, &issue)
	return issue.State == "open"
}

func (g *GiteaForge) Pulls() []Pull {
	var pulls []Pull
	for page := 1; ; page++ {
		var listed []struct {
			Number             int
			Title, Body, State string
			Merged, Draft      bool
			Head, Base         struct{ Label, SHA string }
		}
		g.Call(Owner, "GET", fmt.Sprintf("pulls?state=all&sort=oldest&limit=%d&page=%d", GiteaPageSize, page), nil, &listed)
		for _, pull := range listed {
			if pull.Merged {
				pull.State = "merged"
			}
			pulls = append(pulls, Pull{
				Number: pull.Number, Title: strings.TrimPrefix(pull.Title, draftPrefix), Description: pull.Body,
				Branch: pull.Head.Label, Base: pull.Base.Label, Head: pull.Head.SHA, IsDraft: pull.Draft, State: pull.State,
			})
		}
		if len(listed) < GiteaPageSize {
			slices.SortFunc(pulls, func(a, b Pull) int { return a.Number - b.Number })
			return pulls
		}
	}
}

func (g *GiteaForge) AddForkPull(branch string) int {
	var pull struct{ Number int }
	g.Call(Stranger, "POST", "forks", object{}, nil)
	g.Call(Stranger, "POST", "pulls", object{"title": "From a fork", "head": Stranger + ":" + branch, "base": "main"}, &pull)
	return pull.Number
}

func (g *GiteaForge) SetStatus(commit, name, state, summary string) {
	g.Call(Owner, "POST", "statuses/"+commit, object{"context": name, "state": state, "description": summary}, nil)
}

func (g *GiteaForge) Comment(user string, pull int, text string) {
	g.Call(user, "POST", fmt.Sprintf("issues/%d/comments", pull), object{"body": text}, nil)
}

func (g *GiteaForge) Review(user string, pull int, verdict Verdict, text string, comments ...LineComment) {
	lines := []object{}
	for _, comment := range comments {
		lines = append(lines, object{"path": comment.Path, "new_position": comment.Line, "body": comment.Text})
	}
	event := map[Verdict]string{Approved: "APPROVED", ChangesRequested: "REQUEST_CHANGES", Commented: "COMMENT", Unsubmitted: "PENDING"}[verdict]
	g.Call(user, "POST", fmt.Sprintf("pulls/%d/reviews", pull), object{"event": event, "body": text, "comments": lines}, nil)
}

func (g *GiteaForge) DismissReviews(pull int) {
	for page := 1; ; page++ {
		var reviews []struct {
			ID    int
			State string
		}
		g.Call(Owner, "GET", fmt.Sprintf("pulls/%d/reviews?limit=%d&page=%d", pull, GiteaPageSize, page), nil, &reviews)
		for _, review := range reviews {
			if review.State == "REQUEST_CHANGES" {
				g.Call(Owner, "POST", fmt.Sprintf("pulls/%d/reviews/%d/dismissals", pull, review.ID), object{"message": "Dismissed."}, nil)
			}
		}
		if len(reviews) < GiteaPageSize {
			return
		}
	}
}

func (g *GiteaForge) CommentsOf(pull int) (comments []Comment) {
	var listed []struct {
		User struct{ Login string }
		Body string
	}
	g.Call(Owner, "GET", fmt.Sprintf("issues/%d/comments", pull), nil, &listed)
	for _, comment := range listed {
		comments = append(comments, Comment{comment.User.Login, comment.Body})
	}
	return comments
}

func (g *GiteaForge) Merge(pull int) {
	g.t.Helper()
	path := fmt.Sprint("pulls/", pull)
	var found struct{ Title string }
	g.Call(Owner, "GET", path, nil, &found)
	g.Call(Owner, "PATCH", path, object{"title": strings.TrimPrefix(found.Title, draftPrefix)}, nil)
	var err error
	// Gitea refuses until it has looked for conflicts.
	eventually(func() bool {
		err = g.try(Owner, "POST", path+"/merge", object{"Do": "merge"}, nil)
		return err == nil || !strings.Contains(err.Error(), "try again later")
	})
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *GiteaForge) ClosePull(pull int) { g.CloseIssue(pull) }

func (g *GiteaForge) Protect(pattern string, protection Protection) {
	g.Call(Owner, "POST", "branch_protections", object{
		"rule_name": pattern, "enable_push": !protection.RefusesPush,
		"enable_status_check": len(protection.RequiredChecks) > 0, "status_check_contexts": protection.RequiredChecks,
	}, nil)
}

func (g *GiteaForge) Archive() { g.Call(Owner, "PATCH", "", object{"archived": true}, nil) }

// AwaitFirstPush is needed because Gitea learns of a repository's first branch only after the push.
func (g *GiteaForge) AwaitFirstPush() {
	g.t.Helper()
	hasBranch := func() bool {
		var repository struct{ Empty bool }
		g.Call(Owner, "GET", "", nil, &repository)
		return !repository.Empty
	}
	if !eventually(hasBranch) {
		g.t.Fatal("Gitea still takes the repository for empty")
	}
}
