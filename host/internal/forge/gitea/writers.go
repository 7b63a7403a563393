package gitea

// Telling who may push. Gitea says so outright only to an administrator, and even then not of those who have the right through a team.

import (
	"context"
	"net/http"
	"slices"
	"strings"

	api "gitea.dev/sdk"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

func (c *client) MayWrite(ctx context.Context, user string) (bool, error) {
	mayWrite, err := c.mayWrite(ctx, user)
	return mayWrite && err == nil, c.transport.Explain(err, "tell who may write")
}

func (c *client) mayWrite(ctx context.Context, user string) (bool, error) {
	// All who were given write access can be assigned issues, and in a person's repository nobody else can.
	assignees, _, err := c.api.Repositories.GetAssignees(ctx, c.Owner, c.Name)
	if err != nil || !hasUser(assignees, user) {
		return false, err
	}
	teams, _, err := c.api.Repositories.GetRepoTeams(ctx, c.Owner, c.Name)
	if transport.Status(err) == http.StatusMethodNotAllowed {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	return c.mayWriteInOrganisation(ctx, user, teams)
}

func hasUser(users []*api.User, name string) bool {
	return slices.ContainsFunc(users, func(user *api.User) bool { return strings.EqualFold(user.UserName, name) })
}

func isAdmin(mode api.AccessMode) bool {
	return mode == api.AccessModeAdmin || mode == api.AccessModeOwner
}

func writes(mode api.AccessMode) bool { return mode == api.AccessModeWrite || isAdmin(mode) }

// mayWriteInOrganisation judges an assignee, who may be one only through a team that reads pull requests, or writes something other than code.
func (c *client) mayWriteInOrganisation(ctx context.Context, user string, teams []*api.Team) (bool, error) {
	var mayBeWriter, mayBeOther, mayBeOverstated bool
	for _, team := range teams {
		members, err := all(func(page api.ListOptions) ([]*api.User, *api.Response, error) {
			return c.api.Organizations.ListTeamMembers(ctx, team.ID, api.ListTeamMembersOptions{ListOptions: page})
		})
		isHidden := transport.IsWithheld(err)
		switch {
		case err != nil && !isHidden:
			return false, err
		case !isHidden && !hasUser(members, user):
		case !isAdmin(team.Permission) && !writes(api.AccessMode(team.UnitsMap["repo.code"])):
			mayBeOther, mayBeOverstated = true, mayBeOverstated || writes(team.Permission)
		case isHidden:
			mayBeWriter = true
		default:
			return true, nil
		}
	}
	if !mayBeOther {
		return true, nil
	}
	// This is the highest of a collaborator's own right and the general right of each team.
	granted, _, err := c.api.Repositories.CollaboratorPermission(ctx, c.Owner, c.Name, user)
	if err != nil && !transport.IsWithheld(err) {
		return false, err
	}
	if granted != nil && (isAdmin(granted.Permission) || writes(granted.Permission) && !mayBeOverstated) {
		return true, nil
	}
	collaborators, err := all(func(page api.ListOptions) ([]*api.User, *api.Response, error) {
		return c.api.Repositories.ListCollaborators(ctx, c.Owner, c.Name, api.ListCollaboratorsOptions{ListOptions: page})
	})
	if err != nil || !mayBeWriter && (!hasUser(collaborators, user) || granted != nil && !writes(granted.Permission)) {
		return false, err
	}
	return false, fault.Usage.Errorf("the token from %s cannot tell whether %q may write to %s; use one of an owner of the organisation, with the scope read:organization, or put that user in a team that may write code",
		c.TokenSource, user, c.URL())
}
