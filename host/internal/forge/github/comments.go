package github

// Reading and adding comments. The REST API does not tell which threads are resolved.

import (
	"cmp"
	"context"
	"fmt"

	api "github.com/google/go-github/v93/github"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/timeline"
)

func (c *client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	deed := fmt.Sprint("read the comments of pull request #", number)
	comments, err := all(c.api.Issues.ListCommentsIter(ctx, c.Owner, c.Name, number, &api.IssueListCommentsOptions{ListOptions: fullPage}))
	if err != nil {
		return nil, c.transport.Explain(err, deed)
	}
	// The reviews come first, so that none is seen without its comments on lines.
	reviews, err := all(c.api.PullRequests.ListReviewsIter(ctx, c.Owner, c.Name, number, new(fullPage)))
	if err != nil {
		return nil, c.transport.Explain(err, deed)
	}
	onLines, err := all(c.api.PullRequests.ListCommentsIter(ctx, c.Owner, c.Name, number, &api.PullRequestListCommentsOptions{ListOptions: fullPage}))
	if err != nil {
		return nil, c.transport.Explain(err, deed)
	}
	var said timeline.Timeline
	for _, comment := range comments {
		said.Add(comment.GetCreatedAt().Time, forge.Comment{ID: fmt.Sprint("comment-", comment.GetID()), Author: comment.GetUser().GetLogin(), Text: comment.GetBody()})
	}
	standing := map[int64]*api.PullRequestReview{}
	for _, review := range reviews {
		if review.GetState() == "PENDING" || review.GetState() == "DISMISSED" {
			continue
		}
		standing[review.GetID()] = review
		if review.GetState() != "APPROVED" {
			said.Add(review.GetSubmittedAt().Time, forge.Comment{ID: fmt.Sprint("review-", review.GetID()), Author: review.GetUser().GetLogin(), Text: review.GetBody()})
		}
	}
	for _, comment := range onLines {
		at := comment.GetCreatedAt()
		if review := standing[comment.GetPullRequestReviewID()]; review != nil {
			at = review.GetSubmittedAt()
		} else if comment.GetPullRequestReviewID() != 0 {
			continue
		}
		// A comment on a line that has since changed has only its original line.
		line := cmp.Or(comment.GetLine(), comment.GetOriginalLine())
		if comment.GetSubjectType() == "file" {
			line = 0
		}
		said.Add(at.Time, forge.Comment{
			ID: fmt.Sprint("line-", comment.GetID()), Author: comment.GetUser().GetLogin(), Text: comment.GetBody(),
			Path: comment.GetPath(), Line: line, Hunk: comment.GetDiffHunk(),
		})
	}
	return said.OldestFirst(), nil
}

func (c *client) AddComment(ctx context.Context, number int, text string) error {
	_, _, err := c.api.Issues.CreateComment(ctx, c.Owner, c.Name, number, api.IssueCommentRequest{Body: text})
	return c.transport.Explain(err, fmt.Sprint("comment on #", number))
}
