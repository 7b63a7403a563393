package github

// What a branch's rulesets and its classic protection ask.

import (
	"context"
	"net/http"
	"slices"

	api "github.com/google/go-github/v93/github"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/transport"
)

func (c *client) Rules(ctx context.Context, name string) (forge.Rules, error) {
	rules, err := c.rules(ctx, name)
	return rules, c.transport.Explain(err, "read the rules of the branch "+name)
}

func (c *client) rules(ctx context.Context, name string) (forge.Rules, error) {
	branch, _, err := c.api.Repositories.GetBranch(ctx, c.Owner, c.Name, name, 1)
	if err != nil && transport.Status(err) != http.StatusNotFound {
		return forge.Rules{}, err
	}
	var required []string
	if classic := branch.GetProtection().GetRequiredStatusChecks(); classic != nil && classic.Contexts != nil {
		required = append(required, *classic.Contexts...)
	}
	var hindering []int64
	for options := fullPage; ; {
		page, response, err := c.api.Repositories.ListRulesForBranch(ctx, c.Owner, c.Name, name, &options)
		if transport.IsWithheld(err) { // An old server has no rulesets, and nor has a private repository on the free plan.
			break
		}
		if err != nil {
			return forge.Rules{}, err
		}
		for _, rule := range page.GetRequiredStatusChecks() {
			for _, check := range rule.Parameters.RequiredStatusChecks {
				required = append(required, check.Context)
			}
		}
		hindering = append(hindering, rulesetsAgainstPush(page, branch != nil)...)
		if options.Page = response.NextPage; options.Page == 0 {
			break
		}
	}
	slices.Sort(required)
	refusesPush, err := c.isBoundByAny(ctx, hindering)
	return forge.Rules{RefusesPush: refusesPush, RequiredChecks: slices.Compact(required)}, err
}

func rulesetsAgainstPush(rules *api.BranchRules, branchExists bool) (ids []int64) {
	if !branchExists {
		for _, rule := range rules.GetCreation() {
			ids = append(ids, rule.RulesetID)
		}
		return ids
	}
	for _, rule := range rules.GetUpdate() {
		ids = append(ids, rule.RulesetID)
	}
	for _, rule := range rules.GetPullRequest() {
		ids = append(ids, rule.RulesetID)
	}
	return ids
}

// isBoundByAny tells whether the token's user is known not to be able to bypass one of some rulesets.
func (c *client) isBoundByAny(ctx context.Context, rulesets []int64) (bool, error) {
	for _, id := range rulesets {
		ruleset, _, err := c.api.Repositories.GetRuleset(ctx, c.Owner, c.Name, id, true)
		if err != nil && !transport.IsWithheld(err) {
			return false, err
		}
		if bypass := ruleset.GetCurrentUserCanBypass(); bypass != nil && (*bypass == "never" || *bypass == "pull_requests_only") {
			return true, nil
		}
	}
	return false, nil
}
