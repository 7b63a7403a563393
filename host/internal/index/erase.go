package index

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// EraseDeleted leaves no trace of the records that have been deleted. If that fails or takes long, it deletes the index.
func EraseDeleted(ctx context.Context, store session.Store) {
	removeEarlierVersions(store.Home)
	if !Exists(store.Home) {
		return
	}
	const longest = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	store.Warn = func(error) {} // of records that have nothing to do with it
	x, err := Open(ctx, store, session.Query{}, Build)
	if err == nil {
		err = x.compact()
		x.Close()
	}
	if err != nil {
		// Without the lock, since its holder may be why. That one goes on with the file that it has open.
		(&Index{store: store}).remove()
	}
}

// removeEarlierVersions deletes the files that would keep the text of deleted records.
func removeEarlierVersions(h home.Home) {
	for _, name := range []string{"records-1.db", "records-2.db"} {
		_ = os.Remove(filepath.Join(folderIn(h), name)) // As a rule there is none.
	}
}

// compact drops what the full-text search has only marked as deleted, and then the pages that held it.
func (x *Index) compact() (err error) {
	defer guard(&err)
	return x.db.Exec("INSERT INTO terms (terms) VALUES ('optimize'); VACUUM")
}
