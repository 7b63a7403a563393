// Package remote fetches from a checkout's origin, and pushes to it. It adds objects to the checkout, and changes none of its refs.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/secret"
)

const (
	// tokenHelper gives git the token, which is in this process's environment.
	tokenHelper = `!f() { if [ "$1" = get ]; then printf 'username=x-access-token\npassword=%s\n' "$` + run.ForgeTokenVariable + `"; fi; }; f`
	listingTime = 2 * time.Minute
)

// ErrMoved means that a branch is no longer where it was seen.
var ErrMoved = errors.New("the branch has moved meanwhile")

// Remote is the origin of one checkout.
type Remote struct {
	repo   git.Repo
	access forge.Access
	// pushURL stands in for the name origin, by which git would move the checkout's refs for it.
	pushURL string
	redact  func(string) string
}

// New returns one that logs in with the token at the forge's own address, and anywhere else as the user's git does.
func New(ctx context.Context, checkout git.Repo, access forge.Access) (*Remote, error) {
	site, err := url.Parse(access.Site)
	if err != nil {
		return nil, err
	}
	// The empty helper drops the user's own, which would store the token.
	helper := "credential." + site.Scheme + "://" + site.Host + ".helper="
	r := &Remote{access: access, repo: checkout.With(helper, helper+tokenHelper, "http.lowSpeedLimit=1", "http.lowSpeedTime=120", "fetch.writeCommitGraph=false")}
	if r.pushURL, err = checkout.Output(ctx, "remote", "get-url", "--push", "origin"); err != nil {
		return nil, err
	}
	r.redact = new(secret.Set).Add(map[string]string{"token": access.Token}).Add(secret.InURLs("origin", r.pushURL)).Redact
	return r, nil
}

// unavailable is for any failure of git on the network, since git does not tell those that will pass from the others.
func (r *Remote) unavailable(ctx context.Context, action string, err error) error {
	if err == nil || ctx.Err() != nil || fault.IsOfMachine(err) {
		return err
	}
	return &forge.Unavailable{Err: fmt.Errorf("git could not %s %s: %s; see that it can be reached, and that the token in %s, or over ssh your key, may do that",
		action, r.access.URL(), r.redact(err.Error()), r.access.TokenSource)}
}

// Tip returns where a branch is, or "" if there is none.
func (r *Remote) Tip(ctx context.Context, branch string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, listingTime)
	defer cancel()
	listed, err := r.repo.Output(limited, "ls-remote", "--heads", "origin", "refs/heads/"+branch)
	for line := range strings.SplitSeq(listed, "\n") {
		if commit, ref, _ := strings.Cut(line, "\t"); ref == "refs/heads/"+branch {
			return commit, nil
		}
	}
	return "", r.unavailable(ctx, "read", err)
}

// Fetch is Tip, and brings that commit into the checkout.
func (r *Remote) Fetch(ctx context.Context, branch string) (string, error) {
	tip, err := r.Tip(ctx, branch)
	if err != nil || tip == "" {
		return "", err
	}
	err = r.repo.Run(ctx, "fetch", "--quiet", "--no-write-fetch-head", "--no-tags", "--no-prune", "--no-auto-gc", "--no-recurse-submodules", "origin", tip)
	return tip, r.unavailable(ctx, "fetch from", err)
}

// TryPush finds out whether the forge lets this user push at all, and sends nothing.
func (r *Remote) TryPush(ctx context.Context, commit, branch string) error {
	return r.push(ctx, commit, branch, "--dry-run", "--force")
}

// Push moves a branch from tip, which is empty for a new one, to a commit that comes after that.
func (r *Remote) Push(ctx context.Context, commit, branch, tip string) error {
	if tip != "" {
		if follows, err := r.repo.Ask(ctx, "merge-base", "--is-ancestor", tip, commit); err != nil || !follows {
			return cmp.Or(err, fmt.Errorf("%.12s does not come after %.12s, so it is not pushed", commit, tip))
		}
	}
	if err := r.pushLargeFiles(ctx, commit); err != nil {
		return err
	}
	// The lease also refuses a branch that someone has wound back or deleted, which a plain push would undo.
	err := r.push(ctx, commit, branch, "--force-with-lease=refs/heads/"+branch+":"+tip)
	if err == nil {
		return nil
	}
	if now, tipErr := r.Tip(ctx, branch); tipErr == nil && now != tip {
		return ErrMoved
	}
	return err
}

func (r *Remote) push(ctx context.Context, commit, branch string, flags ...string) error {
	if !strings.HasSuffix(strings.ToLower(strings.TrimSuffix(strings.TrimRight(r.pushURL, "/"), ".git")), strings.ToLower(r.access.Owner+"/"+r.access.Name)) {
		return fault.Usage.Errorf("origin pushes to another place than %s, and apx opens no pull request from a fork; unset remote.origin.pushurl", r.access.URL())
	}
	args := append([]string{"push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"}, flags...)
	output, err := r.repo.Output(ctx, append(args, "--", r.pushURL, commit+":refs/heads/"+branch)...)
	if err != nil && strings.Contains(output, "[remote rejected]") {
		return fmt.Errorf("%s has refused the push to %s, as a protected branch or a hook does: %s; allow that push",
			r.access.URL(), branch, plain.Line(r.redact(err.Error()), 1000))
	}
	return r.unavailable(ctx, "push to", err)
}

// pushLargeFiles does the work of the hook of Git LFS, since apx runs no hooks.
func (r *Remote) pushLargeFiles(ctx context.Context, commit string) error {
	common, err := r.repo.CommonDir()
	if err != nil || !files.IsThere(filepath.Join(common, "lfs", "objects")) {
		return err
	}
	return r.unavailable(ctx, "push large files to", r.repo.With("lfs.locksverify=false").Run(ctx, "lfs", "push", "origin", commit))
}
