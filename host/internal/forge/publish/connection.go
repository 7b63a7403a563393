// Package publish takes work from a forge, and brings it there: it reads issues, pushes what has passed, and opens and describes pull requests.
// Only apx-forge links it.
package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/gitea"
	"github.com/apx-runtimes/apx/host/internal/forge/github"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
	"github.com/apx-runtimes/apx/host/internal/forge/remote"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/service"
	"github.com/apx-runtimes/apx/host/internal/worktree/checkout"
)

// Publisher acts for one command of the user's.
type Publisher struct {
	Service service.Service
	// Choice is what the user has put in place of the tasks' checks.
	Choice service.CheckChoice
	// Say tells the user what is going on.
	Say func(format string, args ...any)

	connections map[string]*Connection
}

// Store has the records of pull requests.
func (p *Publisher) Store() pulls.Store { return pulls.Store{Home: p.Service.Home} }

// Connection is one checkout with the repository behind its origin.
type Connection struct {
	*Publisher
	forge.Access
	Client   forge.Client
	Remote   *remote.Remote
	Checkout git.Repo
	// Mark is for the runs and checks that it starts.
	Mark run.Forge
}

// Connect finds the forge and the token for the checkout that holds a folder. It asks the forge nothing yet.
// The token is then in this process's environment, for git, and so that every run blanks it.
func (p *Publisher) Connect(ctx context.Context, dir string) (*Connection, error) {
	c := p.connections[dir]
	if c == nil {
		c = &Connection{Publisher: p}
		if err := c.connect(ctx, dir); err != nil {
			return nil, err
		}
		if p.connections == nil {
			p.connections = map[string]*Connection{}
		}
		p.connections[dir] = c
	}
	return c, os.Setenv(run.ForgeTokenVariable, c.Token)
}

func (c *Connection) connect(ctx context.Context, dir string) (err error) {
	if c.Checkout, _, err = checkout.Locate(ctx, dir); err != nil {
		return err
	}
	settings, err := c.Service.Home.Settings()
	if err != nil {
		return err
	}
	repository, err := forge.Locate(ctx, c.Service.Home, c.Checkout)
	if err != nil {
		return err
	}
	if c.Access, err = repository.Access(ctx); err != nil {
		return err
	}
	c.Mark = run.Forge{Repository: repository.URL(), TokenVariables: forge.TokenVariables(settings)}
	newClient := gitea.New
	if repository.Kind == home.GitHub {
		newClient = github.New
	}
	if c.Client, err = newClient(c.Access); err != nil {
		return err
	}
	c.Remote, err = remote.New(ctx, c.Checkout, c.Access)
	return err
}

// ConnectFor is Connect for a pull request that has been begun.
func (p *Publisher) ConnectFor(ctx context.Context, r *pulls.Record) (*Connection, error) {
	c, err := p.Connect(ctx, r.Checkout)
	if err != nil {
		return nil, err
	}
	return c, c.refuseOther(r)
}

func (c *Connection) refuseOther(r *pulls.Record) error {
	if r.Number != 0 && !strings.EqualFold(r.Repository.URL(), c.URL()) {
		return fault.Usage.Errorf("the origin of %s is now %s, which is not where %s is; set it back to go on with that", c.Checkout.Dir, c.URL(), r.URL)
	}
	return nil
}

// Shared returns the path of a file that all who use the repository from this home share.
func (c *Connection) Shared(name string) string {
	return c.Service.Home.Path("cache", "forges", fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.ToLower(c.URL())))), name)
}

// Has tells whether a commit is one of those that lead to a tip. Either may be empty, and the first may be unknown here.
func (c *Connection) Has(ctx context.Context, tip, commit string) (bool, error) {
	if tip == "" || commit == "" {
		return false, nil
	}
	if found, err := c.Checkout.Resolve(ctx, commit+"^{commit}"); err != nil || found == "" {
		return false, err
	}
	return c.Checkout.Ask(ctx, "merge-base", "--is-ancestor", commit, tip)
}

// base is a branch of the remote that a pull request can go into, with its tip.
type base struct{ name, tip string }

func (c *Connection) fetchBase(ctx context.Context, name string) (base, error) {
	name = strings.TrimPrefix(strings.TrimPrefix(name, "refs/heads/"), "origin/")
	tip, err := c.Remote.Fetch(ctx, name)
	if err == nil && tip == "" {
		err = fault.Usage.Errorf("%s has no branch %q; push it first, or name another with --base", c.URL(), name)
	}
	return base{name, tip}, err
}

// chooseBase returns the branch that is named. Otherwise it is the default one, unless the work fits only the branch that the user is on.
func (c *Connection) chooseBase(ctx context.Context, named string, fits func(tip string) (bool, error)) (base, error) {
	usual, err := c.Client.DefaultBranch(ctx)
	if err != nil {
		return base{}, err
	}
	chosen, err := c.fetchBase(ctx, cmp.Or(named, usual))
	if err != nil || named != "" || fits == nil {
		return chosen, err
	}
	if ok, err := fits(chosen.tip); err != nil || ok {
		return chosen, err
	}
	var current base
	if current.name, err = c.Checkout.Output(ctx, "branch", "--show-current"); err != nil || current.name == "" || current.name == usual {
		return chosen, err
	}
	if current.tip, err = c.Remote.Fetch(ctx, current.name); err != nil || current.tip == "" {
		return chosen, err
	}
	if ok, err := fits(current.tip); err != nil || !ok {
		return chosen, err
	}
	return current, nil
}
