package forgetest

// What the mock of GitHub says of its repository, its people and its rules.

import (
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
)

func account(user string) object {
	kind := "User"
	if strings.HasSuffix(user, "[bot]") {
		kind = "Bot"
	}
	return object{"login": user, "type": kind, "id": slices.Index(users, user) + 2}
}

func repositoryOf(owner string) object {
	return object{
		"id": slices.Index(users, owner) + 100, "name": "shop", "full_name": owner + "/shop", "owner": account(owner),
		"url": "https://unused.invalid/repos/" + owner + "/shop", "private": true, "fork": owner != Owner, "default_branch": "main", "has_issues": true,
	}
}

func (g *GitHubForge) getRepository(c *call) (int, any) {
	repository := repositoryOf(Owner)
	repository["archived"] = g.isArchived
	repository["permissions"] = object{"admin": c.user == Owner, "push": c.user == Owner || c.user == Colleague, "pull": c.user != Workflow}
	return http.StatusOK, repository
}

func (g *GitHubForge) getPermission(c *call) (int, any) {
	user := c.path["username"]
	if c.user == Stranger {
		return refusal(http.StatusForbidden, "Must have push access to view collaborator permission.")
	}
	permission := map[string]string{Owner: "admin", Colleague: "write", Stranger: "read", Workflow: "none"}[strings.ToLower(user)]
	if permission == "" {
		return refusal(http.StatusNotFound, user+" is not a user")
	}
	return http.StatusOK, object{"permission": permission, "role_name": permission, "user": account(user)}
}

func (g *GitHubForge) getBranch(c *call) (int, any) {
	name := c.path["branch"]
	tip := g.branches()[name]
	if tip == "" {
		return refusal(http.StatusNotFound, "Branch not found")
	}
	required, isProtected := g.classic[name]
	level, checks := "off", []object{}
	for _, check := range required {
		level, checks = "non_admins", append(checks, object{"context": check})
	}
	return http.StatusOK, object{"name": name, "commit": object{"sha": tip}, "protected": isProtected, "protection": object{
		"enabled": isProtected, "required_status_checks": object{"enforcement_level": level, "contexts": append([]string{}, required...), "checks": checks},
	}}
}

func (g *GitHubForge) listRules(c *call) (int, any) {
	var rules []object
	for i, set := range g.rulesets {
		if matches, _ := path.Match(set.pattern, c.path["branch"]); !matches {
			continue
		}
		if set.RefusesPush {
			rules = append(rules, object{"type": "creation", "ruleset_id": i + 1}, object{"type": "update", "ruleset_id": i + 1})
		}
		var checks []object
		for _, check := range set.RequiredChecks {
			checks = append(checks, object{"context": check})
		}
		if checks != nil {
			parameters := object{"required_status_checks": checks, "strict_required_status_checks_policy": false}
			rules = append(rules, object{"type": "required_status_checks", "ruleset_id": i + 1, "parameters": parameters})
		}
	}
	return http.StatusOK, g.onePage(c, rules)
}

func (g *GitHubForge) getRuleset(c *call) (int, any) {
	id, _ := strconv.Atoi(c.path["ruleset_id"])
	if id < 1 || id > len(g.rulesets) {
		return notFound()
	}
	return http.StatusOK, object{"id": id, "name": g.rulesets[id-1].pattern, "source": "owner/shop", "enforcement": "active", "current_user_can_bypass": "never"}
}
