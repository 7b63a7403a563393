package publish

import (
	"context"
	"errors"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
)

// Refresh brings the state of some records up to date, with few requests for each repository. It leaves out those that are being written.
func (p *Publisher) Refresh(ctx context.Context, ids []string) error {
	listed, failed := map[string][]forge.Pull{}, map[string]error{}
	var errs []error
	for _, id := range ids {
		lock, err := p.Store().TryLock(id)
		if err != nil {
			continue
		}
		r, err := p.Store().Read(id)
		if err == nil && failed[r.Checkout] == nil {
			err = p.refresh(ctx, r, listed)
			failed[r.Checkout] = err
		}
		errs = append(errs, err)
		lock.Close()
	}
	return errors.Join(errs...)
}

func (p *Publisher) refresh(ctx context.Context, r *pulls.Record, listed map[string][]forge.Pull) error {
	c, err := p.ConnectFor(ctx, r)
	if err != nil {
		return err
	}
	if _, isListed := listed[c.URL()]; !isListed {
		if listed[c.URL()], err = c.Client.OpenPulls(ctx); err != nil {
			return err
		}
	}
	var pull forge.Pull
	if i := slices.IndexFunc(listed[c.URL()], func(pull forge.Pull) bool { return pull.Number == r.Number }); i >= 0 {
		pull = listed[c.URL()][i]
	} else if pull, err = c.Client.Pull(ctx, r.Number); err != nil {
		return err
	}
	if pull.State == forge.Open && pull.Head == r.Head && pull.IsDraft == r.IsDraft {
		return nil
	}
	r.Saw(pull)
	return p.Store().Save(r)
}
