package follow

// Looking at the forge. All who follow pull requests of one repository take turns, share one list of what has changed, and rest together.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

// These count in the repository's time between two looks.
const (
	// turnsPerPoll is how many looks a repository gets in that time, however many pull requests are followed.
	turnsPerPoll = 10
	// fullLookPolls is how often a pull request is read that the list says nothing new of, since that list is short.
	fullLookPolls = 12
	// usualPolls is how long a commit is given to get the checks that earlier ones had.
	usualPolls = 18
)

// shared is what the followers of a repository tell each other.
type shared struct {
	NotBefore time.Time    `json:"not_before"`
	Listed    time.Time    `json:"listed"`
	Recent    []forge.Pull `json:"recent"`
}

// inTurn calls look when it is this follower's turn.
func (f *follower) inTurn(ctx context.Context, look func(*shared) error) error {
	lock, err := files.LockInTurn(ctx, f.Shared("poll.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	var state shared
	_ = files.ReadJSON(f.Shared("poll.json"), &state) // It is a cache.
	rest := time.Until(state.NotBefore)
	if rest > f.Poll {
		return &forge.Unavailable{Until: state.NotBefore, Err: fmt.Errorf("%s has asked for a rest until %s", f.Site, state.NotBefore.Local().Format(time.TimeOnly))}
	}
	if !poll.Sleep(ctx, rest) {
		return ctx.Err()
	}
	err = look(&state)
	state.NotBefore = time.Now().Add(f.Poll / turnsPerPoll)
	if away, is := errors.AsType[*forge.Unavailable](err); is && away.Until.After(state.NotBefore) {
		state.NotBefore = away.Until
	}
	_ = files.SwapJSON(f.Shared("poll.json"), state) // Without it, each follower only asks for itself.
	return err
}

// look brings f.sight up to date. Unless it is to be full, it reads only the checks of a pull request that has not changed.
func (f *follower) look(ctx context.Context, r *pulls.Record, isFull bool) error {
	return f.inTurn(ctx, func(state *shared) (err error) {
		if isFull = isFull || time.Since(f.fullLook) > fullLookPolls*f.Poll; !isFull && time.Since(state.Listed).Abs() >= f.Poll {
			if state.Recent, err = f.Client.RecentPulls(ctx); err != nil {
				return err
			}
			state.Listed = time.Now()
		}
		was := f.sight.pull
		hasChanged := state.Listed.After(f.fullLook) && slices.ContainsFunc(state.Recent, func(now forge.Pull) bool {
			return now.Number == was.Number && (now.Head != was.Head || now.State != was.State || now.Updated.After(was.Updated))
		})
		if isFull || hasChanged {
			if err := f.lookFully(ctx, r); err != nil {
				return err
			}
		}
		if f.sight.pull.State == forge.Open {
			f.sight.checks, err = f.Client.Checks(ctx, f.sight.pull.Head)
		}
		return err
	})
}

func (f *follower) lookFully(ctx context.Context, r *pulls.Record) (err error) {
	began := time.Now()
	var s sight
	if s.pull, err = f.Client.Pull(ctx, r.Number); err != nil || s.pull.State != forge.Open {
		f.sight = s
		return err
	}
	rules, err := f.Client.Rules(ctx, s.pull.Base)
	if err != nil {
		return err
	}
	s.required = rules.RequiredChecks
	all, err := f.Client.Comments(ctx, r.Number)
	if err != nil {
		return err
	}
	mayWrite := map[string]bool{}
	for _, comment := range all {
		if strings.HasPrefix(comment.Text, answerMark) || slices.Contains(r.Handled, commentKey(comment)) {
			continue
		}
		if _, isKnown := mayWrite[comment.Author]; !isKnown {
			mayWrite[comment.Author], err = f.Client.MayWrite(ctx, comment.Author)
			if fault.KindOf(err) == fault.Usage { // The token cannot tell, which must not let a stranger end the following.
				s.doubt = cmp.Or(s.doubt, err.Error())
			} else if err != nil {
				return err
			}
		}
		if mayWrite[comment.Author] {
			s.comments = append(s.comments, comment)
		} else {
			s.strangers++
		}
	}
	f.sight, f.fullLook = s, began
	return nil
}

// noteChecks tells the sight which checks to expect, and remembers those that have reported. After a while, one that has not is no longer usual.
func (f *follower) noteChecks(r *pulls.Record) {
	if len(f.sight.checks) > 0 && time.Since(r.HeadSince) > max(usualPolls*f.Poll, 5*time.Second) {
		r.Usual = nil
	}
	for _, check := range f.sight.checks {
		if check.State != forge.Pending && !slices.Contains(r.Usual, check.Name) {
			r.Usual = append(r.Usual, check.Name)
		}
	}
	f.sight.usual = r.Usual
}
