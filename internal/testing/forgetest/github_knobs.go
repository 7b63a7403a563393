package forgetest

// The ways in which a test makes the mock of GitHub difficult, and sees what it was asked.

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// Request is one that the API has answered.
type Request struct {
	// Path is without /api/v3, and with the query.
	Method, Path string
	// Operation is GitHub's name for it, such as pulls/list.
	Operation string
	Status    int
}

type knobs struct {
	pageSize                     int
	downStatus                   int
	losesReply                   bool
	primaryUntil, secondaryUntil time.Time
	isReadOnly                   bool
	denied                       []string
	requests                     []Request
}

// SetPageSize caps each page, whatever is asked.
func (g *GitHubForge) SetPageSize(size int) {
	defer g.lock()()
	g.pageSize = size
}

// SetDown has the API answer all with a status such as 502, until that is 0 again. Git still works.
func (g *GitHubForge) SetDown(status int) {
	defer g.lock()()
	g.downStatus = status
}

// LoseNextReply has the next POST take effect, and yet be answered with a 502.
func (g *GitHubForge) LoseNextReply() {
	defer g.lock()()
	g.losesReply = true
}

// SpendRateLimit leaves no request until a time, which is cut to whole seconds.
func (g *GitHubForge) SpendRateLimit(until time.Time) {
	defer g.lock()()
	g.primaryUntil = until.Truncate(time.Second)
}

// HitSecondaryLimit refuses requests for a while, with Retry-After.
func (g *GitHubForge) HitSecondaryLimit(rest time.Duration) {
	defer g.lock()()
	g.secondaryUntil = time.Now().Add(rest)
}

// SetReadOnly takes from all tokens the right to write, also with git. As on GitHub, a repository's permissions still show the user's own.
func (g *GitHubForge) SetReadOnly(isReadOnly bool) {
	defer g.lock()()
	g.isReadOnly = isReadOnly
}

// Deny sets the permissions that tokens lack altogether: actions, checks, contents, issues, pull_requests or statuses.
func (g *GitHubForge) Deny(permissions ...string) {
	defer g.lock()()
	g.denied = permissions
}

// Requests returns all so far, oldest first.
func (g *GitHubForge) Requests() []Request {
	defer g.lock()()
	return slices.Clone(g.requests)
}

func (k *knobs) lacks(permission string, toWrite bool) bool {
	return toWrite && k.isReadOnly || slices.Contains(k.denied, permission)
}

// hindrance returns the status 0 if the forge is up and no limit is reached.
func (k *knobs) hindrance(header http.Header) (int, any) {
	if k.downStatus != 0 {
		return refusal(k.downStatus, "Server Error")
	}
	header.Set("X-RateLimit-Limit", "5000")
	header.Set("X-RateLimit-Remaining", "4999")
	header.Set("X-RateLimit-Reset", fmt.Sprint(time.Now().Add(time.Hour).Unix()))
	if time.Now().Before(k.primaryUntil) {
		header.Set("X-RateLimit-Remaining", "0")
		header.Set("X-RateLimit-Reset", fmt.Sprint(k.primaryUntil.Unix()))
		return refusal(http.StatusForbidden, "API rate limit exceeded for user ID 1.")
	}
	if rest := time.Until(k.secondaryUntil); rest > 0 {
		header.Set("Retry-After", fmt.Sprint(int(rest.Seconds())+1))
		return refusal(http.StatusForbidden, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
	}
	return 0, nil
}
