package transport

// Putting a forge's refusals into words.

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// refusal is a reply of 4xx that another try would not change. Its texts are safe to print.
type refusal struct {
	status       int
	words, needs string
}

func (r *refusal) Error() string { return r.words }

// Status returns that of the refusal behind an error, or 0 if there is none.
func Status(err error) int {
	if refused, isRefusal := errors.AsType[*refusal](err); isRefusal {
		return refused.status
	}
	return 0
}

// IsWithheld tells that the forge has no such thing, or does not let the token see it.
func IsWithheld(err error) bool {
	return Status(err) == http.StatusForbidden || Status(err) == http.StatusNotFound
}

// wordsOf reads the errors of both APIs. GitHub lists the causes as texts or as objects, and Gitea as texts.
func wordsOf(response *http.Response, body []byte) string {
	var said struct {
		Message string
		Errors  []any
	}
	_ = json.Unmarshal(body, &said)
	words := []string{cmp.Or(said.Message, http.StatusText(response.StatusCode))}
	for _, cause := range said.Errors {
		if fields, isObject := cause.(map[string]any); isObject {
			if cause = fields["message"]; cause == nil {
				cause = fmt.Sprint(fields["field"], " is ", fields["code"])
			}
		}
		words = append(words, fmt.Sprint(cause))
	}
	return strings.Join(words, ": ")
}

// quote makes a server's words safe to print. The token is blanked after the escape sequences are gone, and before the cut.
func (t *Transport) quote(words string) string {
	return plain.Line(strings.ReplaceAll(plain.Text(words), t.access.Token, "[token]"), 400)
}

// Explain turns a library's error into one for the user, and keeps its Status. The deed is such as "read issue #3".
func (t *Transport) Explain(err error, deed string) error {
	if err == nil {
		return nil
	}
	if unavailable, isUnavailable := errors.AsType[*forge.Unavailable](err); isUnavailable {
		return unavailable
	}
	if explained, isExplained := errors.AsType[*fault.Error](err); isExplained {
		return explained
	}
	for _, ended := range []error{context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, ended) {
			return ended
		}
	}
	start, source := fmt.Sprintf("cannot %s at %s", deed, t.access.URL()), t.access.TokenSource
	refused, isRefusal := errors.AsType[*refusal](err)
	switch {
	case !isRefusal:
		return fault.Usage.Errorf("%s: the reply is not understood (%s); check the forge's kind and url in the settings", start, t.quote(err.Error()))
	case refused.status == http.StatusUnauthorized:
		return fault.Usage.Errorf("%s: the token from %s is wrong or has expired (%w); replace it with a new one", start, source, refused)
	case refused.status == http.StatusLocked || refused.status == http.StatusForbidden && strings.Contains(refused.words, "archived"):
		return t.Archived()
	case refused.status == http.StatusForbidden && refused.needs != "":
		return fault.Usage.Errorf("%s: the token from %s lacks a right (%w); give it the permission %s", start, source, refused, refused.needs)
	case refused.status == http.StatusForbidden:
		return fault.Usage.Errorf("%s: the token from %s lacks a right (%w); give it or its user that right, or use another token", start, source, refused)
	case refused.status == http.StatusNotFound:
		return fault.NotFound.Errorf("%s: it does not exist, or is hidden from the token from %s (%w); check origin's address, and what the token may see", start, source, refused)
	case refused.status == http.StatusGone:
		return fault.NotFound.Errorf("%s: it is gone (%w); look at the repository's page", start, refused)
	}
	return fault.Usage.Errorf("%s: the forge refuses (%w); put that right, and try again", start, refused)
}

// Archived is the error for a repository that takes no more changes.
func (t *Transport) Archived() error {
	return fault.Usage.Errorf("%s is archived, and so takes no changes; unarchive it in its settings", t.access.URL())
}

// TurnedOff is the error for a repository that has no issues, or no pull requests.
func (t *Transport) TurnedOff(feature string) error {
	return fault.Usage.Errorf("%s has its %s turned off; turn them on in its settings", t.access.URL(), feature)
}

// MayNotPush is the error for a token whose user may only read.
func (t *Transport) MayNotPush() error {
	return fault.Usage.Errorf("the user of the token from %s may not push to %s; ask for write access, or use another token", t.access.TokenSource, t.access.URL())
}

// NoIssue is the error for a number that is not an issue's. The cause is such as "was deleted".
func (t *Transport) NoIssue(number int, cause string) error {
	return fault.NotFound.Errorf("#%d of %s %s; choose one from %[2]s/issues", number, t.access.URL(), cause)
}

// IsPull is the error for a pull request's number where an issue's is needed.
func (t *Transport) IsPull(number int) error {
	return fault.Usage.Errorf("#%d of %s is a pull request, not an issue; choose one from %[2]s/issues", number, t.access.URL())
}

// NoLabel is the error for a label that does not exist.
func (t *Transport) NoLabel(label string, known []string) error {
	return fault.NotFound.Errorf("%s has no label %q; make it, or choose from its labels: %s", t.access.URL(), label, t.quote(fault.Choices(known)))
}
