// Package follow sends a pull request's failed checks and its comments back to its session, until it is green. Only apx-forge links it.
package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/publish"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

const (
	// patience is how long a forge may be away, beyond any rest that it has asked for.
	patience = 2 * time.Hour
	// handOver is how long a follower whose apx has been killed is given to end.
	handOver = 3 * time.Second
)

type follower struct {
	*publish.Connection
	asked pulls.Following

	sight    sight
	fullLook time.Time
	// isRoundSeen tells that the record's round, or else the user's later work, has been taken as far as it goes.
	// unfinished and misfit then say why that is not to its end.
	isRoundSeen bool
	unfinished  string
	misfit      *publish.Misfit
	// intended stands for the last verdict, if that was to act. It is acted on when the next look agrees.
	intended string
	// hasWorked tells that this follower has seen a round to its end.
	hasWorked bool
	lastSaid  string
}

// Follow returns the pull request as it has ended, which is also stored.
func Follow(ctx context.Context, p *publish.Publisher, asked pulls.Following) (*pulls.Record, error) {
	r, err := p.Store().Read(asked.ID)
	if err != nil {
		return nil, err
	}
	c, err := p.ConnectFor(ctx, r)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, handOver)
	defer cancel()
	lock, err := files.Lock(waiting, p.Store().FollowLock(r.ID))
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fault.Conflict.Errorf("%s is being followed already; `apx pr list` shows how it stands", r.URL)
	}
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	// What is wrong from the start is not waited out.
	pull, err := c.Client.Pull(ctx, r.Number)
	if err != nil || asked.OnlyTries {
		return r, err
	}
	f := &follower{Connection: c, asked: asked, isRoundSeen: pull.State != forge.Open}
	if err = f.loop(ctx); err != nil && ctx.Err() == nil {
		_ = f.update(ctx, func(r *pulls.Record) error { // The user is told the error itself too.
			r.Judge(r.Head, pulls.NeedsPerson, plain.Line(err.Error(), 1000))
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	lock.Close()
	return p.Store().Read(asked.ID)
}

// update calls change with the record as it is now, and stores that if it has no error.
func (f *follower) update(ctx context.Context, change func(*pulls.Record) error) error {
	lock, err := f.Store().Lock(ctx, f.asked.ID)
	if err != nil {
		return err
	}
	defer lock.Close()
	r, err := f.Store().Read(f.asked.ID)
	if err != nil {
		return err
	}
	if err := change(r); err != nil {
		return err
	}
	return f.Store().Save(r)
}

func (f *follower) loop(ctx context.Context) error {
	lastHeard := time.Now()
	for {
		pause, isOver, err := f.step(ctx)
		away, isAway := errors.AsType[*forge.Unavailable](err)
		switch {
		case isAway && !f.asked.Once && (time.Since(lastHeard) < patience || !away.Until.IsZero()):
			f.sayOnce("waiting for the forge: " + err.Error())
			pause, f.intended, f.fullLook = max(3*f.Poll, time.Until(away.Until)), "", time.Time{}
		case err != nil || isOver:
			return err
		default:
			lastHeard = time.Now()
		}
		if !poll.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

func (f *follower) sayOnce(text string) {
	if text != f.lastSaid {
		f.lastSaid = text
		f.Say("%s", text)
	}
}

// step finishes a round or takes one look, and says how long to wait before the next.
func (f *follower) step(ctx context.Context) (pause time.Duration, isOver bool, err error) {
	r, err := f.Store().Read(f.asked.ID)
	if err != nil {
		return 0, false, err
	}
	if r.Round != nil && !f.isRoundSeen {
		f.intended, f.fullLook = "", time.Time{}
		return 0, false, f.finishRound(ctx, *r.Round)
	}
	if r.Round == nil && !f.isRoundSeen {
		return 0, false, f.pushLaterWork(ctx)
	}
	if err := f.look(ctx, r, f.intended != ""); err != nil {
		return 0, false, err
	}
	err = f.update(ctx, func(r *pulls.Record) error {
		v, err := f.decide(ctx, r)
		if err != nil {
			return err
		}
		if v.standing.IsOver() && r.Round != nil {
			v.detail = "that was before the work of its last round could be pushed; `apx session diff " + r.Round.Session + "` has it"
		}
		r.Judge(r.Head, v.standing, v.detail)
		switch v.standing {
		case pulls.Working:
			return f.beginRound(ctx, r, v.feedback)
		case pulls.Waiting:
			if pause, isOver = f.Poll, f.asked.Once; !isOver {
				f.sayOnce("waiting " + v.detail)
			}
			return nil
		case pulls.Green:
			f.abandonRound(r)
		}
		isOver = true
		return nil
	})
	return pause, isOver, err
}

// decide holds back a verdict that is not yet sure.
func (f *follower) decide(ctx context.Context, r *pulls.Record) (verdict, error) {
	r.Saw(f.sight.pull)
	f.noteChecks(r)
	before := past{handled: r.Handled, rounds: r.Rounds, allowed: f.asked.Rounds}
	if r.Round != nil {
		before.unfinished, before.misfit, before.owesAnswer = f.unfinished, f.misfit, r.Round.Answerer != ""
	}
	v, intended := judge(f.sight, before), f.intended
	if f.intended = ""; v.standing == pulls.Waiting || v.standing.IsOver() {
		return v, nil
	}
	if v.standing == pulls.Working && f.asked.Once && f.hasWorked {
		return verdict{standing: pulls.Waiting, detail: "for another round, " + v.detail}, nil
	}
	// One check may report before the next has begun, and a reviewer may have more to say.
	if now := fmt.Sprint(r.Head, v.standing, f.sight.checks, v.keys(r.Head)); !f.asked.Once && now != intended {
		f.intended = now
		return verdict{standing: pulls.Waiting, detail: "a moment for more checks and comments"}, nil
	}
	// A forge takes a while to learn of a push.
	tip, err := f.Remote.Fetch(ctx, r.Branch)
	if err != nil || tip != r.Head {
		f.fullLook = time.Time{}
		return verdict{standing: pulls.Waiting, detail: "for the forge to see that the branch is at " + cmp.Or(tip[:min(len(tip), 12)], "no commit")}, err
	}
	return v, nil
}
