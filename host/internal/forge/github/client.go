// Package github is the forge.Client for github.com and GitHub Enterprise Server.
package github

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"

	api "github.com/google/go-github/v93/github"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

var fullPage = api.ListOptions{PerPage: 100}

type client struct {
	forge.Access
	api       *api.Client
	transport *transport.Transport
}

// New sends no request.
func New(access forge.Access) (forge.Client, error) {
	address := apiAddress(access.Repository)
	carrier, err := transport.New(access, address)
	if err != nil {
		return nil, err
	}
	library, err := api.NewClient(api.WithHTTPClient(carrier.Client()), api.WithURLs(&address, &address), api.WithDisableRateLimitCheck())
	if err != nil {
		return nil, err
	}
	return &client{access, library, carrier}, nil
}

func apiAddress(repository forge.Repository) string {
	if repository.IsOnGitHubItself() {
		return "https://api.github.com/"
	}
	return repository.Site + "/api/v3/"
}

// all reads a list to its end.
func all[T any](items iter.Seq2[T, error]) (list []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}

func (c *client) repository(ctx context.Context) (*api.Repository, *api.Response, error) {
	repository, response, err := c.api.Repositories.Get(ctx, c.Owner, c.Name)
	return repository, response, c.transport.Explain(err, "read the repository")
}

func (c *client) DefaultBranch(ctx context.Context) (string, error) {
	repository, _, err := c.repository(ctx)
	return repository.GetDefaultBranch(), err
}

func (c *client) CheckMayOpen(ctx context.Context) error {
	repository, response, err := c.repository(ctx)
	if err != nil {
		return err
	}
	// Only a classic token has scopes.
	scopes := strings.Fields(strings.ReplaceAll(response.Header.Get("X-OAuth-Scopes"), ",", " "))
	switch {
	case repository.GetArchived():
		return c.transport.Archived()
	case repository.HasPullRequests != nil && !*repository.HasPullRequests:
		return c.transport.TurnedOff("pull requests")
	// An installation's token is shown no permission at all, whatever it may do.
	case repository.GetPermissions().GetPull() && !repository.GetPermissions().GetPush() && !strings.HasPrefix(c.Token, "ghs_"):
		return c.transport.MayNotPush()
	case len(scopes) > 0 && !slices.Contains(scopes, "repo") && (repository.GetPrivate() || !slices.Contains(scopes, "public_repo")):
		return fault.Usage.Errorf("the token from %s cannot open a pull request at %s; give it the scope repo", c.TokenSource, c.URL())
	}
	return nil
}

func (c *client) MayWrite(ctx context.Context, user string) (bool, error) {
	if user == "" || strings.HasSuffix(user, "[bot]") {
		return false, nil
	}
	level, _, err := c.api.Repositories.GetPermissionLevel(ctx, c.Owner, c.Name, user)
	if transport.Status(err) == http.StatusNotFound {
		_, _, err := c.repository(ctx)
		return false, err
	}
	// GitHub gives the role maintain as write, and triage as read.
	mayWrite := level.GetPermission() == "admin" || level.GetPermission() == "write"
	return mayWrite && level.GetUser().GetType() != "Bot", c.transport.Explain(err, "tell who may write")
}
