package index

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/ncruces/go-sqlite3"
	"golang.org/x/sync/errgroup"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
)

const (
	// readAtOnce bounds the memory of a build, and what Ctrl-C undoes of it.
	readAtOnce = 500
	// fewChanges is how many notes take no longer to catch up with than a list takes without an index.
	fewChanges = 300
	// longBuild is how many records are worth telling the user of.
	longBuild = 10_000
)

type knownFolder struct {
	id    int64
	stamp string
}

func (x *Index) relative(f session.Folder) string { return f.Project() + "/" + f.Agent() }

// load reads what the index says of itself and of its folders.
func (x *Index) load() (known map[string]knownFolder, err error) {
	err = x.each("SELECT has_text FROM settings", nil, func(row *sqlite3.Stmt) bool {
		x.hasText = row.ColumnBool(0)
		return false
	})
	if err != nil {
		return nil, err
	}
	if x.query.Text != "" && !x.hasText {
		return nil, errOutgrown
	}
	known = map[string]knownFolder{}
	return known, x.each("SELECT path, id, stamp FROM folders", nil, func(row *sqlite3.Stmt) bool {
		known[row.ColumnText(0)] = knownFolder{id: row.ColumnInt64(1), stamp: row.ColumnText(2)}
		return true
	})
}

// isCurrent is false also if that cannot be told. A folder that is gone does no harm, since only x.folders are ever read.
func (x *Index) isCurrent(folders []session.Folder) (current bool) {
	defer guard(new(error))
	known, err := x.load()
	if err != nil {
		return false
	}
	x.folders = map[int64]session.Folder{}
	for _, f := range folders {
		stored := known[x.relative(f)]
		if stamp, err := session.StampOf(string(f)); err != nil || stamp != stored.stamp {
			return false
		}
		x.folders[stored.id] = f
	}
	problems, mended, err := x.tryUnreadable()
	if err != nil || len(mended) > 0 {
		return false
	}
	x.warnOf(problems)
	return true
}

// tryUnreadable reads each record again that could not be read before, since its permissions may have been mended.
func (x *Index) tryUnreadable() (problems []error, mended map[int64][]string, err error) {
	mended = map[int64][]string{}
	err = x.each("SELECT folder, name FROM unreadable", nil, func(row *sqlite3.Stmt) bool {
		id := row.ColumnInt64(0)
		if f, wanted := x.folders[id]; wanted {
			_, problem := session.ReadHeader(filepath.Join(string(f), row.ColumnText(1)))
			if problem == nil {
				mended[id] = append(mended[id], row.ColumnText(1))
			} else if !errors.Is(problem, fs.ErrNotExist) {
				problems = append(problems, problem)
			}
		}
		return true
	})
	return problems, mended, err
}

func (x *Index) warnOf(problems []error) {
	for _, problem := range problems {
		x.store.Warn(problem)
	}
}

// update needs the lock.
func (x *Index) update(ctx context.Context, folders []session.Folder) (err error) {
	defer guard(&err)
	if err := files.Create(fileIn(x.store.Home), nil, files.PrivateFile); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := x.connect(ctx); err != nil {
		return err
	}
	if err := x.create(); err != nil {
		return err
	}
	known, err := x.load()
	if err != nil {
		return err
	}
	if err := x.db.Exec("PRAGMA cache_size = -32000; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = FAST; BEGIN IMMEDIATE"); err != nil {
		return err
	}
	x.folders = map[int64]session.Folder{}
	for _, f := range folders {
		if err := x.updateFolder(ctx, f, known[x.relative(f)]); err != nil {
			return err
		}
	}
	if err := x.forgetGoneFolders(ctx, known); err != nil {
		return err
	}
	problems, mended, err := x.tryUnreadable()
	if err != nil {
		return err
	}
	for id, names := range mended {
		if err := x.reread(ctx, id, x.folders[id], names); err != nil {
			return err
		}
	}
	if err := x.db.Exec("COMMIT"); err != nil {
		return err
	}
	x.warnOf(problems)
	return nil
}

func (x *Index) updateFolder(ctx context.Context, f session.Folder, known knownFolder) error {
	refresh := x.effort == Refresh
	if known.id == 0 {
		if err := x.run("INSERT INTO folders (path, stamp) VALUES (?, '')", x.relative(f)); err != nil {
			return err
		}
		known.id = x.db.LastInsertRowID()
	}
	x.folders[known.id] = f
	if stamp, err := session.StampOf(string(f)); err == nil && stamp == known.stamp && !refresh {
		return nil
	}
	stamp, names, complete, err := f.ChangesSince(known.stamp)
	if x.effort == CatchUp && (!complete || len(names) > fewChanges) {
		return errBehind
	}
	if err == nil && (!complete || refresh) {
		names, err = x.differingNames(ctx, known.id, f)
	}
	if err != nil {
		return err
	}
	if len(names) >= longBuild {
		x.store.Warn(fmt.Errorf("%d sessions are being indexed, which later commands will not have to wait for", len(names)))
	}
	if err := x.reread(ctx, known.id, f, names); err != nil {
		return err
	}
	return x.run("UPDATE folders SET stamp = ? WHERE id = ?", stamp, known.id)
}

func (x *Index) forgetGoneFolders(ctx context.Context, known map[string]knownFolder) error {
	for path, stored := range known {
		f := session.Folder(filepath.Join(x.store.Home.AgentDir(filepath.Dir(path), filepath.Base(path)), "sessions"))
		if _, err := os.Stat(string(f)); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		stamps, err := x.stampsIn(stored.id)
		if err != nil {
			return err
		}
		if err := x.reread(ctx, stored.id, f, slices.Collect(maps.Keys(stamps))); err != nil {
			return err
		}
		for _, sql := range []string{"DELETE FROM unreadable WHERE folder = ?", "DELETE FROM folders WHERE id = ?"} {
			if err := x.run(sql, stored.id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *Index) stampsIn(folder int64) (map[string]string, error) {
	stamps := map[string]string{}
	return stamps, x.each("SELECT name, stamp FROM records WHERE folder = ?", []any{folder}, func(row *sqlite3.Stmt) bool {
		stamps[row.ColumnText(0)] = row.ColumnText(1)
		return true
	})
}

// differingNames looks at every file. Its name or its inode would not do, since a file system uses an inode again at once.
func (x *Index) differingNames(ctx context.Context, id int64, f session.Folder) ([]string, error) {
	stamps, err := x.stampsIn(id)
	if err != nil {
		return nil, err
	}
	names, err := f.Names()
	if err != nil {
		return nil, err
	}
	var differing []string
	for _, name := range names {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		stored, isKnown := stamps[name]
		delete(stamps, name)
		if !isKnown {
			differing = append(differing, name)
		} else if stamp, err := session.StampOf(filepath.Join(string(f), name)); err != nil || stamp != stored {
			differing = append(differing, name)
		}
	}
	return slices.AppendSeq(differing, maps.Keys(stamps)), nil
}

// entry is a file as it is to be stored.
type entry struct {
	name, stamp string
	// problem is why it cannot be read, which for one that is gone is fs.ErrNotExist.
	problem      error
	record       session.Record
	terms        string
	isUnfinished bool
}

// reread stores these files as they are now.
func (x *Index) reread(ctx context.Context, id int64, f session.Folder, names []string) error {
	slices.Sort(names) // by day
	for some := range slices.Chunk(slices.Compact(names), readAtOnce) {
		entries, err := x.read(ctx, f, some)
		if err != nil {
			return err
		}
		// The full-text index writes out all that it holds whenever a key is lower than the last.
		slices.SortFunc(entries, func(a, b entry) int { return a.record.Started.Compare(b.record.Started) })
		for _, step := range []func(int64, entry) error{x.forget, x.remember} {
			for _, e := range entries {
				if err := step(id, e); err != nil {
					return err
				}
			}
		}
		if len(some) == readAtOnce {
			if err := x.db.Exec("COMMIT; BEGIN IMMEDIATE"); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *Index) read(ctx context.Context, f session.Folder, names []string) ([]entry, error) {
	entries := make([]entry, len(names))
	var reading errgroup.Group
	reading.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		reading.Go(func() error {
			entries[i] = x.readOne(f, name)
			if files.Exhausted(entries[i].problem) {
				return entries[i].problem
			}
			return nil
		})
	}
	return entries, cmp.Or(reading.Wait(), ctx.Err())
}

func (x *Index) readOne(f session.Folder, name string) entry {
	e := entry{name: name}
	path := filepath.Join(string(f), name)
	// Before the file is read, so that a change in between is found the next time.
	e.stamp, e.problem = session.StampOf(path)
	if e.problem != nil {
		return e
	}
	read := session.ReadHeader
	if x.hasText {
		read = session.Read
	}
	e.record, e.problem = read(path)
	if e.problem != nil {
		return e
	}
	e.isUnfinished = x.store.CanChange(e.record)
	e.terms = termsOf(e.record, f, e.isUnfinished, x.hasText)
	e.record.Prompt = ""
	e.record.SetOutput("")
	return e
}

func (x *Index) forget(folder int64, e entry) error {
	if err := x.run("DELETE FROM unreadable WHERE folder = ? AND name = ?", folder, e.name); err != nil {
		return err
	}
	key, found, err := x.number("SELECT key FROM records WHERE folder = ? AND name = ?", folder, e.name)
	if err != nil || !found {
		return err
	}
	for _, sql := range []string{"DELETE FROM records WHERE key = ?", "DELETE FROM terms WHERE rowid = ?"} {
		if err := x.run(sql, key); err != nil {
			return err
		}
	}
	return x.forgetSums(key)
}

func (x *Index) remember(folder int64, e entry) error {
	if errors.Is(e.problem, fs.ErrNotExist) {
		return nil
	}
	if e.problem != nil {
		return x.run("INSERT INTO unreadable VALUES (?, ?)", folder, e.name)
	}
	r := e.record
	key := keyAt(r.Started)
	last, found, err := x.number("SELECT max(key) FROM records WHERE key BETWEEN ? AND ?", key, key+1<<countBits-1)
	if err != nil {
		return err
	}
	if found {
		key = last + 1
	}
	var kind any
	if !e.isUnfinished {
		kind = kindOf(r)
	}
	err = x.run("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", key, folder, e.name, e.stamp, kind, r.InputTokens, r.OutputTokens, r.CostUSD)
	if err != nil {
		return err
	}
	if err := x.run("INSERT INTO terms (rowid, text) VALUES (?, ?)", key, e.terms); err != nil {
		return err
	}
	return x.forgetSums(key)
}

// number runs a statement that gives one, or none.
func (x *Index) number(sql string, args ...any) (number int64, found bool, err error) {
	err = x.each(sql, args, func(row *sqlite3.Stmt) bool {
		number = row.ColumnInt64(0)
		found = row.ColumnType(0) != sqlite3.NULL
		return false
	})
	return number, found, err
}
