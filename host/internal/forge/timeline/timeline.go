// Package timeline joins the three lists in which a forge gives comments.
package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/forge"
)

// Timeline gathers comments of all kinds.
type Timeline []timed

type timed struct {
	at      time.Time
	comment forge.Comment
}

// Add leaves out a comment with no text.
func (t *Timeline) Add(at time.Time, comment forge.Comment) {
	if strings.TrimSpace(comment.Text) != "" {
		*t = append(*t, timed{at, comment})
	}
}

// OldestFirst keeps those of one second in the order in which they were added.
func (t *Timeline) OldestFirst() (comments []forge.Comment) {
	slices.SortStableFunc(*t, func(a, b timed) int { return a.at.Compare(b.at) })
	for _, entry := range *t {
		comments = append(comments, entry.comment)
	}
	return comments
}
