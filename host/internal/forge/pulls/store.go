package pulls

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/apc"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

const format = 1

// Store is the folder pulls of an apx home.
type Store struct{ Home home.Home }

func (s Store) path(id, extension string) string { return s.Home.Path("pulls", id+extension) }

// Log has what an apx-forge in the background has said of a subject.
func (s Store) Log(subject Subject) string {
	return s.path(strings.Trim(subject.Project+"-"+subject.Name(), "-"), ".log")
}

// FollowLock is held for as long as it is followed.
func (s Store) FollowLock(id string) string { return s.path(id, ".follow") }

// Lock is for whoever reads a record in order to change it, or pushes to its branch.
func (s Store) Lock(ctx context.Context, id string) (*os.File, error) {
	return files.Lock(ctx, s.path(id, ".lock"))
}

// TryLock is Lock for one who need not wait.
func (s Store) TryLock(id string) (*os.File, error) { return files.TryLock(s.path(id, ".lock")) }

// Read has the error fs.ErrNotExist only if there is none.
func (s Store) Read(id string) (*Record, error) {
	path := s.path(id, ".json")
	text, err := files.Read(path)
	if err != nil {
		return nil, err
	}
	var r Record
	err = json.Unmarshal(text, &r)
	if r.Format > format {
		return nil, fault.Usage.Errorf("%s has format %d, which is from a newer apx; upgrade this one", path, r.Format)
	}
	if err != nil || r.ID != id {
		return nil, fmt.Errorf("%s is damaged; mend it, or delete it and run `apx pr open` again, which finds the pull request", path)
	}
	if moved, err := s.Home.Repository(r.CheckoutID); err == nil {
		r.Checkout = moved.Dir
	}
	r.IsFollowed, err = files.Held(s.FollowLock(id))
	r.Issues, r.Checks = append([]int{}, r.Issues...), append([]string{}, r.Checks...)
	return &r, err
}

// Save writes a record durably.
func (s Store) Save(r *Record) error {
	r.Format = format
	return files.WriteJSON(s.path(r.ID, ".json"), r)
}

// List returns a project's, the newest first. The default project has them all. One that cannot be read is a warning.
func (s Store) List(project string, warn func(string)) (records []*Record, err error) {
	names, err := files.Names(s.Home.Path("pulls"))
	for _, name := range names {
		id, isRecord := strings.CutSuffix(name, ".json")
		if !isRecord {
			continue
		}
		r, err := s.Read(id)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			warn(err.Error())
		}
		if err == nil && (r.Project == project || project == apc.Default().ID) {
			records = append(records, r)
		}
	}
	unopenedFirst := func(r *Record) int { return cmp.Or(r.Number, 1<<30) }
	slices.SortFunc(records, func(a, b *Record) int {
		return cmp.Or(strings.Compare(a.Repository.URL(), b.Repository.URL()), unopenedFirst(b)-unopenedFirst(a))
	})
	return records, err
}

// IsNamed tells whether a user's word is its number or its address.
func (r *Record) IsNamed(typed string) bool {
	return r.Number != 0 && (strings.TrimPrefix(typed, "#") == strconv.Itoa(r.Number) || strings.HasPrefix(typed+"/", r.URL+"/"))
}

// Forget deletes all that is stored of one that nobody is at work on.
func (s Store) Forget(r *Record) error {
	return errors.Join(files.Discard(s.Log(r.Subject)), files.Discard(s.FollowLock(r.ID)), files.Discard(s.path(r.ID, ".lock")), files.Discard(s.path(r.ID, ".json")))
}
