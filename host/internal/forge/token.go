package forge

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/internal/probe"
)

// The variables that hold a token, in the order in which they are tried.
var (
	giteaVariables      = []string{"GITEA_TOKEN", "FORGEJO_TOKEN"}
	githubVariables     = []string{"GH_TOKEN", "GITHUB_TOKEN"}
	enterpriseVariables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
)

// TokenVariables lists those of every forge.
func TokenVariables(settings home.Settings) []string {
	all := slices.Concat(giteaVariables, githubVariables, enterpriseVariables)
	for _, forge := range settings.Forges {
		if forge.TokenVariable != "" && !slices.Contains(all, forge.TokenVariable) {
			all = append(all, forge.TokenVariable)
		}
	}
	return all
}

func (r Repository) tokenVariables() []string {
	switch {
	case r.TokenVariable != "":
		return []string{r.TokenVariable}
	case r.Kind == home.Gitea:
		return giteaVariables
	case r.IsOnGitHubItself():
		return githubVariables
	}
	return slices.Concat(enterpriseVariables, githubVariables)
}

// Access finds the repository's token.
func (r Repository) Access(ctx context.Context) (Access, error) {
	names := r.tokenVariables()
	for _, name := range names {
		if token := strings.TrimSpace(os.Getenv(name)); strings.ContainsAny(token, " \t\r\n") {
			return Access{}, fault.Usage.Errorf("%s has more than one word; set it to the token alone", name)
		} else if token != "" {
			return Access{Repository: r, Token: token, TokenSource: name}, nil
		}
	}
	next := "make one at " + r.Site + "/user/settings/applications, and put it in " + names[0]
	if r.Kind == home.GitHub {
		next = "put one in " + cmp.Or(r.TokenVariable, githubVariables[0])
	}
	if r.Kind == home.GitHub && r.TokenVariable == "" {
		if token := r.tokenOfGH(ctx); token != "" {
			return Access{Repository: r, Token: token, TokenSource: "`gh auth token`"}, nil
		}
		next += ", or run `gh auth login`"
	}
	return Access{}, fault.Usage.Errorf("there is no token for %s; %s", r.Site, next)
}

// tokenOfGH returns "" if gh is not installed, or is not logged in to the host.
func (r Repository) tokenOfGH(ctx context.Context) string {
	path, err := probe.Find("gh", os.Getenv("PATH"))
	if err != nil {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute) // It may wait for a keyring to be unlocked.
	defer cancel()
	_, host, _ := strings.Cut(r.Site, "://")
	var token strings.Builder
	if executor.Run(ctx, executor.Command{Path: path, Args: []string{"auth", "token", "--hostname", host}, Stdout: &token}) != nil {
		return ""
	}
	return strings.TrimSpace(token.String())
}
