package gitea

// Reading and adding comments.

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	api "gitea.dev/sdk"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/timeline"
)

func nameOf(user *api.User) string {
	if user == nil {
		return ""
	}
	return user.UserName
}

func (c *client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	comments, err := all(func(page api.ListOptions) ([]*api.Comment, *api.Response, error) {
		return c.api.Issues.ListIssueComments(ctx, c.Owner, c.Name, int64(number), api.ListIssueCommentOptions{ListOptions: page})
	})
	var said timeline.Timeline
	for _, comment := range comments {
		author := nameOf(comment.Poster)
		if comment.OriginalAuthor != "" { // It was imported from another forge, and is not the word of whoever did that.
			author = ""
		}
		said.Add(comment.Created, forge.Comment{ID: fmt.Sprint("comment-", comment.ID), Author: author, Text: comment.Body})
	}
	if err == nil {
		err = c.addReviews(ctx, int64(number), &said)
	}
	if err != nil {
		return nil, c.transport.Explain(err, fmt.Sprint("read the comments of pull request #", number))
	}
	return said.OldestFirst(), nil
}

func (c *client) addReviews(ctx context.Context, number int64, said *timeline.Timeline) error {
	reviews, err := all(func(page api.ListOptions) ([]*api.PullReview, *api.Response, error) {
		return c.api.PullRequests.ListPullReviews(ctx, c.Owner, c.Name, number, api.ListPullReviewsOptions{ListOptions: page})
	})
	if err != nil {
		return err
	}
	var onLines []*api.PullReviewComment
	standing := map[int64]*api.PullReview{}
	for _, review := range reviews {
		if review.State == api.ReviewStatePending || review.Dismissed {
			continue
		}
		standing[review.ID] = review
		if review.State != api.ReviewStateApproved {
			said.Add(review.Submitted, forge.Comment{ID: fmt.Sprint("review-", review.ID), Author: nameOf(review.Reviewer), Text: review.Body})
		}
		if review.CodeCommentsCount > 0 {
			comments, _, err := c.api.PullRequests.ListPullReviewComments(ctx, c.Owner, c.Name, number, review.ID)
			if err != nil {
				return err
			}
			onLines = append(onLines, comments...)
		}
	}
	for _, comment := range unresolved(onLines) {
		at := comment.Created
		if review := standing[comment.ReviewID]; review != nil && review.Submitted.After(at) {
			at = review.Submitted
		}
		said.Add(at, forge.Comment{
			ID: fmt.Sprint("line-", comment.ID), Author: nameOf(comment.Reviewer), Text: comment.Body,
			Path: comment.Path, Line: int(cmp.Or(comment.LineNum, comment.OldLineNum)), Hunk: comment.DiffHunk,
		})
	}
	return nil
}

// unresolved leaves out each thread that is resolved, which Gitea notes only on its first comment.
func unresolved(comments []*api.PullReviewComment) (kept []*api.PullReviewComment) {
	slices.SortFunc(comments, func(a, b *api.PullReviewComment) int { return cmp.Compare(a.ID, b.ID) })
	isResolved := map[[4]any]bool{}
	for _, comment := range comments {
		thread := [4]any{comment.ReviewID, comment.Path, comment.LineNum, comment.OldLineNum}
		if isResolved[thread] = isResolved[thread] || comment.Resolver != nil; !isResolved[thread] {
			kept = append(kept, comment)
		}
	}
	return kept
}

func (c *client) AddComment(ctx context.Context, number int, text string) error {
	_, _, err := c.api.Issues.CreateIssueComment(ctx, c.Owner, c.Name, int64(number), api.CreateIssueCommentOption{Body: text})
	return c.transport.Explain(err, fmt.Sprint("comment on #", number))
}
