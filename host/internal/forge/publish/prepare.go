package publish

// What comes before a run: its issues, its base, and the refusals that cost no model.

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
)

// anySession stands for the id of a run that has yet to start.
const anySession = "000000000000"

// Prepare changes nothing on the forge. Of the user's, it may only delete the branch to land on; see clearSpentBranch.
func (p *Publisher) Prepare(ctx context.Context, asked pulls.Preparation) (prepared pulls.Prepared, err error) {
	c, err := p.Connect(ctx, asked.Dir)
	if err != nil {
		return prepared, err
	}
	prepared = pulls.Prepared{Forge: c.Mark, Token: c.Token}
	var into base
	if asked.Issue == "" && asked.Label == "" {
		into, err = c.baseOfOwnFiles(ctx, asked, &prepared)
	} else if into, err = c.chooseBase(ctx, asked.Base, nil); err == nil {
		prepared.Forge.Base, prepared.Commit = into.name, into.tip
		err = c.addIssues(ctx, asked, &prepared)
	}
	if err == nil && asked.Land != "" {
		prepared.Settled, err = c.clearSpentBranch(ctx, asked)
	}
	if err != nil || !asked.Opens {
		return prepared, err
	}
	return prepared, c.tryOpening(ctx, into, asked.Land, prepared.Forge.Issue)
}

// baseOfOwnFiles is for work that starts from the user's files, or from a commit of theirs.
// It settles the base only if that has the commit, since the user may yet push it elsewhere.
func (c *Connection) baseOfOwnFiles(ctx context.Context, asked pulls.Preparation, prepared *pulls.Prepared) (base, error) {
	start, err := checkout.ResolveBase(ctx, c.Checkout, cmp.Or(asked.Base, "HEAD"))
	if err != nil {
		return base{}, err
	}
	named := strings.TrimPrefix(asked.Base, "origin/")
	if named != "" {
		if tip, _ := c.Remote.Tip(ctx, named); tip == "" { // It may be a tag or a commit. The next call fails too if git has.
			named = ""
		}
	}
	into, err := c.chooseBase(ctx, named, func(tip string) (bool, error) { return c.Has(ctx, tip, start) })
	if err != nil {
		return into, err
	}
	isPushed, err := c.Has(ctx, into.tip, start)
	if isPushed {
		prepared.Forge.Base = into.name
	}
	if err != nil || isPushed || asked.Land == "" {
		return into, err
	}
	return into, fault.Usage.Errorf("the branch %s would start from commits of yours that %s on origin lacks, and a pull request would publish them; push them first, or pass --base origin/%[2]s",
		asked.Land, into.name)
}

func (c *Connection) addIssues(ctx context.Context, asked pulls.Preparation, prepared *pulls.Prepared) (err error) {
	if asked.Issue != "" {
		issue, err := c.openIssue(ctx, asked.Issue)
		if err != nil {
			return err
		}
		prepared.Issues, prepared.Forge.Issue = []forge.Issue{issue}, issue.Number
	} else if prepared.Issues, err = c.Client.Issues(ctx, asked.Label); err != nil || len(prepared.Issues) == 0 {
		return err
	}
	open, err := c.Client.OpenPulls(ctx)
	if err != nil {
		return err
	}
	closing := regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d{1,9})\b`)
	prepared.Taken = map[int]string{}
	for _, pull := range open {
		for _, match := range closing.FindAllStringSubmatch(pull.Description, -1) {
			number, _ := strconv.Atoi(match[1]) // It has only digits.
			prepared.Taken[number] = pull.URL
		}
	}
	if asked.Opens {
		return refuseSecond(open, prepared.Forge.Issue)
	}
	return nil
}

// openIssue takes a number or an address.
func (c *Connection) openIssue(ctx context.Context, typed string) (forge.Issue, error) {
	digits := strings.TrimPrefix(strings.TrimSpace(typed), "#")
	if address, err := url.Parse(digits); err == nil && address.Host != "" {
		address.RawQuery, address.Fragment = "", ""
		repository, number, isIssue := strings.Cut(strings.TrimRight(address.String(), "/"), "/issues/")
		if digits = number; isIssue && !strings.EqualFold(repository, c.URL()) {
			return forge.Issue{}, fault.Usage.Errorf("that issue is not in %s, which is the origin here; run this in a clone of its own repository", c.URL())
		}
	}
	number, err := strconv.Atoi(digits)
	if err != nil || number < 1 {
		return forge.Issue{}, fault.Usage.Errorf("--issue %q is neither an issue's number nor its address, such as %s/issues/12", plain.Line(typed, 200), c.URL())
	}
	issue, err := c.Client.Issue(ctx, number)
	if err == nil && !issue.IsOpen {
		err = fault.Usage.Errorf("%s is closed; reopen it, or name another", issue.URL)
	}
	return issue, err
}

// tryOpening takes the branch of a batch that lands, if any.
func (c *Connection) tryOpening(ctx context.Context, into base, land string, issue int) error {
	branch := cmp.Or(land, branchFor(issue, anySession))
	if err := c.Client.CheckMayOpen(ctx); err != nil {
		return err
	}
	if err := c.refuseProtected(ctx, branch, into.name); err != nil {
		return err
	}
	if land != "" {
		local, err := c.Checkout.Resolve(ctx, "refs/heads/"+land+"^{commit}")
		if err != nil {
			return err
		}
		if err := c.refuseForeign(ctx, land, local, into); err != nil {
			return err
		}
	}
	return c.Remote.TryPush(ctx, into.tip, branch)
}

func (c *Connection) refuseProtected(ctx context.Context, branch, into string) error {
	if branch == into {
		return fault.Usage.Errorf("%s is the branch that the pull request would go into, and apx never pushes there; land on another", branch)
	}
	rules, err := c.Client.Rules(ctx, branch)
	if err == nil && rules.RefusesPush {
		return fault.Usage.Errorf("the branch %s is protected in %s, so the work could not be pushed; let the token's user push there, or land a batch on another",
			strings.Replace(branch, anySession, "ID", 1), c.URL())
	}
	return err
}
