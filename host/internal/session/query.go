package session

import (
	"slices"
	"strings"
	"time"
)

// Query selects records. An empty field selects all.
type Query struct {
	// Project is an apx_id.
	Project string
	Agent   string
	Runtime string
	Status  Status
	// Outcomes selects the attempts whose own outcome may have made one of these that of their run. The service tests the rest.
	Outcomes []Outcome
	// OrTasks widens Outcomes to all that may be of a task, whose outcome a later turn can decide.
	OrTasks bool
	// A record is selected if it started at Since or later, and before Until.
	Since, Until time.Time
	// Text is in one of its Searched texts, or is the start of its id. It must have been through Fold.
	Text string
	// File is one or more whole parts of the path of a file that it changed. With a slash in front, they are its first.
	File string
	// Labels are each a KEY that it has, or a KEY=VALUE.
	Labels []string
}

// Fold returns the form in which texts that differ only in letter case are the same.
func Fold(text string) string { return strings.ToLower(strings.ToUpper(text)) }

// Searched returns the texts that Query.Text is looked for in, for a whole record.
func (r Record) Searched() []string {
	name := r.Title
	if r.Batch != "" {
		name = r.Batch + "/" + name
	}
	return []string{name, r.Task, r.Prompt, r.Output, r.Result, r.Error}
}

// ShortestID is how much of an id a search needs. Less would match by chance.
const ShortestID = 4

// selectsID wants all of one of the Node APX's ids, which start with a date.
func (q Query) selectsID(r Record) bool {
	return len(q.Text) >= ShortestID && (r.Format > 0 && strings.HasPrefix(r.ID, q.Text) || Fold(r.ID) == q.Text)
}

// SelectsOutcome is the part of Selects that goes by Outcomes.
func (q Query) SelectsOutcome(r Record) bool {
	return len(q.Outcomes) == 0 || slices.Contains(q.Outcomes, r.OwnOutcome()) || q.OrTasks && r.MayBeOfTask() ||
		r.CheckedTree != "" && slices.Contains(q.Outcomes, Unchecked)
}

// IsFiltered tells whether anything but the names of the records' files is needed to answer it.
func (q Query) IsFiltered() bool {
	return q.Runtime != "" || q.Status != "" || len(q.Outcomes) > 0 || !q.Since.IsZero() || !q.Until.IsZero() || q.Text != "" || q.File != "" || len(q.Labels) > 0
}

// Selects tells whether a record of its project and agent is one that it asks for. With Text, the record must be whole.
func (q Query) Selects(r Record) bool {
	hasText := func(text string) bool { return strings.Contains(Fold(text), q.Text) }
	lacksLabel := func(label string) bool {
		key, wanted, hasValue := strings.Cut(label, "=")
		value, found := r.Labels[key]
		return !found || hasValue && value != wanted
	}
	return q.selectsStart(r) && (q.Status == "" || r.Status == q.Status) &&
		q.SelectsOutcome(r) &&
		(q.Runtime == "" || r.Runtime == q.Runtime || r.Plugin == q.Runtime) &&
		(q.File == "" || slices.ContainsFunc(r.Files, q.selectsFile)) &&
		!slices.ContainsFunc(q.Labels, lacksLabel) &&
		(q.Text == "" || q.selectsID(r) || slices.ContainsFunc(r.Searched(), hasText))
}

func (q Query) selectsFile(path string) bool {
	path = "/" + strings.TrimPrefix(path, "/") + "/"
	if strings.HasPrefix(q.File, "/") {
		return strings.HasPrefix(path, strings.TrimSuffix(q.File, "/")+"/")
	}
	return strings.Contains(path, "/"+q.File+"/")
}

func (q Query) selectsStart(r Record) bool {
	return !r.Started.Before(q.Since) && (q.Until.IsZero() || r.Started.Before(q.Until))
}

// MaySelect is also true for a record that a recovery could make one of those that it asks for.
func (q Query) MaySelect(r Record) bool {
	if r.MayBeUnfinished() {
		q.Status, q.Outcomes = "", nil
		q.Text = ""
		q.File = ""
	}
	return q.Selects(r)
}

// Read reads as much of a record as Selects needs.
func (q Query) Read(path string) (Record, error) { return read(path, q.Text != "", q.mayMatch) }

// mayMatch rules most records out by their text, which costs far less than parsing it.
// One that is running or waits for its plugin may have any status once it is recovered.
func (q Query) mayMatch(header string) bool {
	has := func(text string) bool { return strings.Contains(header, text) }
	final := has("\nformat:") && !has(string(Running)) && !has("error_kind: plugin")
	return has(q.Runtime) && (q.Status == "" || !final || has("status: "+string(q.Status)) || has(`status: "`) || has("status: '"))
}
