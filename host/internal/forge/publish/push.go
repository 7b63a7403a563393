package publish

// Pushing a commit whose files have passed, and nothing else.

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/forge/remote"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/host/internal/worktree/apply"
)

// offer is a commit that is ready to be pushed. It has none if there is nothing to push.
type offer struct {
	pulls.Push
	// known are commits that the remote has.
	known []string
}

// Misfit is work that has passed by itself, but cannot go on top of a commit of the remote.
type Misfit struct {
	Onto string
	// Conflicts has the files that conflict, or Output the failure of a check.
	Conflicts []string
	Output    string

	reason string
}

func (m *Misfit) Error() string { return "nothing was pushed, because " + m.reason }

// pushUntilStill asks for an offer on top of the branch's tip, which is empty for a new one, and asks again if someone pushes meanwhile.
func (c *Connection) pushUntilStill(ctx context.Context, r *pulls.Record, offerOn func(tip string) (offer, error)) error {
	const tries = 5
	for range tries {
		tip, err := c.Remote.Fetch(ctx, r.Branch)
		if err == nil {
			err = c.settle(ctx, r, tip)
		}
		if err == nil && tip == "" && r.Number != 0 {
			err = fault.Conflict.Errorf("the branch %s has been deleted from origin, so nothing was pushed; restore it on %s", r.Branch, r.URL)
		}
		if err != nil {
			return err
		}
		o, err := offerOn(tip)
		if err != nil || o.Commit == "" {
			return err
		}
		if err := c.push(ctx, r, o, tip); !errors.Is(err, remote.ErrMoved) {
			return err
		}
	}
	return fmt.Errorf("others kept pushing to %s while the work was checked, so nothing was pushed; run this again", r.Branch)
}

// settle finds out whether a push that was cut short has arrived.
func (c *Connection) settle(ctx context.Context, r *pulls.Record, tip string) error {
	if r.Pushing == nil {
		return nil
	}
	hasArrived, err := c.Has(ctx, tip, r.Pushing.Commit)
	if err != nil || !hasArrived {
		return err
	}
	r.Arrived(*r.Pushing)
	return c.Store().Save(r)
}

func (c *Connection) push(ctx context.Context, r *pulls.Record, o offer, tip string) error {
	if o.Commit != tip {
		if err := c.refuseSecrets(ctx, o); err != nil {
			return err
		}
		r.Pushing = &o.Push
		if err := c.Store().Save(r); err != nil {
			return err
		}
		if err := c.Remote.Push(ctx, o.Commit, r.Branch, tip); err != nil {
			return err
		}
		c.Say("pushed %.12s to %s", o.Commit, r.Branch)
	}
	r.Arrived(o.Push)
	return c.Store().Save(r)
}

// check gives an offer the tree at the top of a stack, and runs each of its parts' checks on that. If any part had the sandbox, they all do.
// like is the work of any of them, and own, if set, is its check, which is not run again on a tree that it has passed.
func (c *Connection) check(ctx context.Context, r *pulls.Record, o *offer, stack *apply.Stack, like service.Work, own *pulls.Part) error {
	ground, err := stack.Ground(ctx, stack.Height())
	if err != nil {
		return err
	}
	checker, err := c.Service.NewTreeChecker(c.Choice, fmt.Sprintf("%.6x", sha256.Sum256([]byte(c.Store().FollowLock(r.ID)))))
	if err != nil {
		return err
	}
	defer checker.Close()
	checker.Forge = &c.Mark
	o.Tree, o.Checks = ground.Tree, []string{}
	isDone := map[string]bool{"": true}
	if own != nil {
		check, err := checker.CheckOf(like)
		if own.Check = check.Stored; err != nil {
			return err
		}
		if o.Parts = r.TakeParts(*own); check.PassedOn == ground.Tree {
			isDone[check.Key], o.Checks = true, []string{check.Shown}
		}
	}
	isConfined := slices.ContainsFunc(o.Parts, func(part pulls.Part) bool { return part.Check.Sandbox })
	for _, part := range o.Parts {
		part.Check.Sandbox = isConfined
		check, err := checker.Recall(part.Check, like)
		if err != nil {
			return fmt.Errorf("nothing was pushed, because %s cannot be checked: %w", cmp.Or(part.Name, part.Session), err)
		}
		if isDone[check.Key] {
			continue
		}
		c.Say("checking the files that are to be pushed: %s", check.Shown)
		checked, err := checker.Run(ctx, check, ground)
		if err != nil {
			return err
		}
		if !checked.Outcome.IsSuccess() {
			return &Misfit{Output: checked.Output, reason: fmt.Sprintf("%s on the files that %s would then have%s", checked.Error, r.Branch, lastLines(checked.Output))}
		}
		if isDone[check.Key] = true; !slices.Contains(o.Checks, check.Shown) {
			o.Checks = append(o.Checks, check.Shown)
		}
	}
	return nil
}

func lastLines(output string) string {
	const most = 15
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if lines[0] == "" {
		return ""
	}
	return ":\n  | " + strings.Join(lines[max(0, len(lines)-most):], "\n  | ")
}

// Redactor blanks all that was secret to this process, or to any run of some parts.
func (c *Connection) Redactor(parts []pulls.Part) func(string) string {
	var records []session.Record
	for _, part := range parts {
		records = append(records, session.Record{ID: part.Session, Worktree: part.Session})
	}
	return c.Service.RedactorFor(records...)
}

// refuseSecrets reads every line that an offer's commits add. An issue can ask a model to write a secret into a file.
func (c *Connection) refuseSecrets(ctx context.Context, o offer) error {
	known := slices.DeleteFunc(slices.Clone(o.known), func(commit string) bool { return commit == "" })
	args := slices.Concat([]string{
		"log", "--patch", "--text", "--unified=0", "--format=", "--find-renames", "--no-prefix", "--no-color", "--no-ext-diff", "--no-textconv", "--no-show-signature", o.Commit, "--not",
	}, known, []string{"--"})
	patch, writer := io.Pipe()
	defer patch.Close()
	go func() {
		_, err := c.Checkout.Pipe(ctx, nil, writer, args...)
		writer.CloseWithError(err)
	}()
	redact, file := c.Redactor(o.Parts), ""
	for lines := bufio.NewReader(patch); ; {
		line, err := lines.ReadString('\n')
		if name, isHeader := strings.CutPrefix(line, "+++ "); isHeader {
			file = name
		}
		if blanked := redact(line); strings.HasPrefix(line, "+") && blanked != line {
			return fmt.Errorf("nothing was pushed, because the change writes a secret into %s, as: %s; have it taken out with `apx session send`, "+
				"or if it is none, push the work yourself after `apx session apply --branch`", plain.Line(redact(file), 200), plain.Line(blanked[1:], 200))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
