// Package index is a cache in SQLite that tells which records a query need not read. The records alone say what is true:
// each that the index names is read and tested again, and whenever it fails, the caller goes by the files.
package index

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// patience is how long a command waits for another that is writing the index.
const patience = 2 * time.Second

// A record's key is the second in which it started, and then a count. So keys are in the order of a list, and a period is a range of them.
// The version is in the file's name, so that releases with different tables leave each other alone.
const (
	fileName = "records-4.db"
	tables   = `
CREATE TABLE settings (has_text INTEGER NOT NULL);
CREATE TABLE folders (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL);
CREATE TABLE records (key INTEGER PRIMARY KEY, folder INTEGER NOT NULL, name TEXT NOT NULL, stamp TEXT NOT NULL,
	kind TEXT, input_tokens INTEGER, output_tokens INTEGER, cost REAL, UNIQUE (folder, name));
CREATE INDEX unfinished ON records (key) WHERE kind IS NULL;
CREATE TABLE unreadable (folder INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (folder, name));
CREATE TABLE sums (first INTEGER NOT NULL, past INTEGER NOT NULL, by_label INTEGER NOT NULL, groups TEXT NOT NULL,
	PRIMARY KEY (first, past, by_label));
CREATE VIRTUAL TABLE terms USING fts5 (text, content = '', contentless_delete = 1, tokenize = 'trigram case_sensitive 1');
INSERT INTO terms (terms, rank) VALUES ('hashsize', 16000000);`
)

// Index is open, and was up to date then for the project and agent of its query. It serves one goroutine.
type Index struct {
	store  session.Store
	query  session.Query
	effort Effort
	db     *sqlite3.Conn
	// hasText tells that prompts and replies are in it. They are most of its size, and wait for the first search.
	hasText bool
	// folders has those of the query, by their id.
	folders    map[int64]session.Folder
	statements map[string]*sqlite3.Stmt
}

func folderIn(h home.Home) string { return h.Path("cache", "index") }

func fileIn(h home.Home) string { return filepath.Join(folderIn(h), fileName) }

// Exists tells whether a home has one, so that using it is not likely to mean building it.
func Exists(h home.Home) bool { return files.Size(fileIn(h)) > 0 }

// Effort is how far Open goes to bring an index up to date.
type Effort int

const (
	// CatchUp takes in a few changes that apx has noted, and waits for nobody. It is for a query that is quick without an index too.
	CatchUp Effort = iota
	// Build adds all that is missing, and replaces an index that is damaged.
	Build
	// Refresh also looks at every file of the query's folders.
	Refresh
)

var errBehind = errors.New("it is too far behind")

// Open returns an index that the caller must close.
func Open(ctx context.Context, store session.Store, q session.Query, effort Effort) (*Index, error) {
	if effort == CatchUp && !Exists(store.Home) {
		return nil, errBehind
	}
	folders, err := store.Folders(q.Project, q.Agent)
	if err != nil {
		return nil, err
	}
	x := &Index{store: store, query: q, effort: effort}
	if effort != Refresh && Exists(store.Home) {
		if x.connect(ctx) == nil && x.isCurrent(folders) {
			return x, nil
		}
		x.Close()
	}
	if len(folders) == 0 { // and a command that only reads should not make a home
		return nil, errors.New("there are no records")
	}
	lock, err := x.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	err = x.update(ctx, folders)
	if isDamage(err) && effort != CatchUp {
		x.Close()
		x.remove()
		err = x.update(ctx, folders)
	}
	if err != nil {
		x.Close()
		return nil, err
	}
	return x, nil
}

func (x *Index) lock(ctx context.Context) (*os.File, error) {
	path := filepath.Join(folderIn(x.store.Home), "lock")
	if x.effort == CatchUp {
		return files.TryLock(path)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return files.Lock(ctx, path)
}

// errOutgrown is for an index that has to be built anew, with the text.
var errOutgrown = errors.New("it has no text")

// isDamage tells an error of the index itself from one of the moment.
func isDamage(err error) bool {
	_, isSQLites := errors.AsType[*sqlite3.Error](err)
	_, isCode := errors.AsType[sqlite3.ExtendedErrorCode](err)
	isPassing := errors.Is(err, sqlite3.BUSY) || errors.Is(err, sqlite3.INTERRUPT) || errors.Is(err, sqlite3.FULL)
	return errors.Is(err, errOutgrown) || errors.Is(err, errCrashed) || (isSQLites || isCode) && !isPassing
}

var errCrashed = errors.New("SQLite has crashed")

// guard is deferred by whatever calls SQLite, which panics where its C source would read out of bounds.
func guard(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%w: %v", errCrashed, cause)
	}
}

// Discard deletes the index if an error of Select or Usage says that it is damaged, for the next command to build.
func (x *Index) Discard(ctx context.Context, cause error) {
	if !isDamage(cause) {
		return
	}
	if lock, err := x.lock(ctx); err == nil {
		x.remove()
		lock.Close()
	}
}

// remove ignores a failure. If a file stays, the next command finds it damaged too.
func (x *Index) remove() {
	_ = os.Remove(fileIn(x.store.Home) + "-journal")
	_ = os.RemoveAll(fileIn(x.store.Home))
}

func (x *Index) connect(ctx context.Context) (err error) {
	defer guard(&err)
	x.statements = map[string]*sqlite3.Stmt{}
	x.db, err = sqlite3.OpenFlags(fileIn(x.store.Home), sqlite3.OPEN_READWRITE)
	if err != nil {
		return err
	}
	x.db.SetInterrupt(ctx)
	if x.effort != CatchUp {
		if err := x.db.BusyTimeout(patience); err != nil {
			return err
		}
	}
	return fts5.Register(x.db)
}

// create leaves an index that has its tables as it is.
func (x *Index) create() error {
	if Exists(x.store.Home) {
		return nil
	}
	removeEarlierVersions(x.store.Home)
	// Without checksums, a damaged page could pass for one that lists fewer records.
	if err := x.db.EnableChecksums("main"); err != nil {
		return err
	}
	return x.db.Exec(fmt.Sprintf("BEGIN; %s INSERT INTO settings VALUES (%t); COMMIT", tables, x.query.Text != ""))
}

// Close may be called again.
func (x *Index) Close() {
	if x.db == nil {
		return
	}
	db := x.db
	x.db = nil
	defer guard(new(error))
	for _, statement := range x.statements {
		statement.Close()
	}
	db.Close() // which rolls back what is unfinished
}

// each runs a statement, and calls row for each that it gives, until that is false.
func (x *Index) each(sql string, args []any, row func(*sqlite3.Stmt) bool) error {
	statement := x.statements[sql]
	if statement == nil {
		var err error
		statement, _, err = x.db.Prepare(sql)
		if err != nil {
			return err
		}
		x.statements[sql] = statement
	}
	for i, arg := range args {
		if err := bind(statement, i+1, arg); err != nil {
			return err
		}
	}
	for statement.Step() && row(statement) { //nolint:revive // the condition does it all
	}
	return errors.Join(statement.Err(), statement.Reset())
}

func (x *Index) run(sql string, args ...any) error {
	return x.each(sql, args, func(*sqlite3.Stmt) bool { return true })
}

func bind(statement *sqlite3.Stmt, place int, arg any) error {
	switch value := arg.(type) {
	case int64:
		return statement.BindInt64(place, value)
	case bool:
		return statement.BindBool(place, value)
	case string:
		return statement.BindText(place, value)
	case *int64:
		if value != nil {
			return statement.BindInt64(place, *value)
		}
	case *float64:
		if value != nil {
			return statement.BindFloat(place, *value)
		}
	}
	return statement.BindNull(place)
}
