// Package gitea is the forge.Client for Gitea and Forgejo.
package gitea

import (
	"context"
	"net/http"
	"strconv"

	api "gitea.dev/sdk"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

const (
	pageSize = 50
	maxPages = 2000
)

type client struct {
	forge.Access
	api       *api.Client
	transport *transport.Transport
}

// New sends no request.
func New(access forge.Access) (forge.Client, error) {
	carrier, err := transport.New(access, access.Site+"/api/v1")
	if err != nil {
		return nil, err
	}
	// The library is not to go by the server's version: Forgejo numbers its own, and Gitea has some routes earlier than the library thinks.
	library, err := api.NewClient(access.Site, api.SetHTTPClient(carrier.Client()), api.SetGiteaVersion(""))
	if err != nil {
		return nil, err
	}
	return &client{access, library, carrier}, nil
}

// all reads a list to its end. A short page is not that end, since the server caps the size, and takes out what the token may not see.
func all[T any](list func(api.ListOptions) ([]T, *api.Response, error)) (items []T, _ error) {
	longest := 1
	for number := 1; number <= maxPages; number++ {
		page, response, err := list(api.ListOptions{Page: number, PageSize: pageSize})
		if err != nil {
			return nil, err
		}
		items, longest = append(items, page...), max(longest, len(page))
		total, err := strconv.Atoi(response.Header.Get("X-Total-Count"))
		if err == nil && number*longest >= total || err != nil && len(page) == 0 {
			return items, nil
		}
	}
	return nil, fault.Other.Errorf("a list on the forge has more than %d pages, which apx does not read", maxPages)
}

func (c *client) repository(ctx context.Context) (*api.Repository, error) {
	repository, _, err := c.api.Repositories.GetRepo(ctx, c.Owner, c.Name)
	return repository, c.transport.Explain(err, "read the repository")
}

func (c *client) DefaultBranch(ctx context.Context) (string, error) {
	repository, err := c.repository(ctx)
	if err != nil {
		return "", err
	}
	return repository.DefaultBranch, nil
}

func (c *client) CheckMayOpen(ctx context.Context) error {
	repository, err := c.repository(ctx)
	switch {
	case err != nil:
		return err
	case repository.Archived:
		return c.transport.Archived()
	case repository.Mirror:
		return fault.Usage.Errorf("%s is a mirror, and so takes no changes; point origin at its source with `git remote set-url origin URL`", c.URL())
	case !repository.HasPullRequests:
		return c.transport.TurnedOff("pull requests")
	case repository.Permissions != nil && repository.Permissions.Pull && !repository.Permissions.Push:
		return c.transport.MayNotPush()
	}
	return nil
}

func (c *client) Rules(ctx context.Context, name string) (rules forge.Rules, _ error) {
	branch, _, err := c.api.Repositories.GetRepoBranch(ctx, c.Owner, c.Name, name)
	if transport.Status(err) == http.StatusNotFound {
		rules, err = c.rulesOfNewBranch(ctx, name)
	} else if err == nil {
		rules.RefusesPush = branch.Protected && !branch.UserCanPush
		if branch.EnableStatusCheck {
			rules.RequiredChecks = branch.StatusCheckContexts
		}
	}
	return rules, c.transport.Explain(err, "read the rules of the branch "+name)
}

// rulesOfNewBranch finds none unless the token is an administrator's. The first rule that matches decides.
func (c *client) rulesOfNewBranch(ctx context.Context, name string) (rules forge.Rules, _ error) {
	protections, _, err := c.api.Repositories.ListBranchProtections(ctx, c.Owner, c.Name, api.ListBranchProtectionsOptions{ListOptions: api.ListOptions{Page: -1}})
	if transport.Status(err) == http.StatusForbidden {
		return rules, nil
	}
	for _, protection := range protections {
		if matches, _ := doublestar.Match(protection.RuleName, name); matches {
			rules.RefusesPush = !protection.EnablePush && protection.UnprotectedFilePatterns == ""
			if protection.EnableStatusCheck {
				rules.RequiredChecks = protection.StatusCheckContexts
			}
			break
		}
	}
	return rules, err
}
