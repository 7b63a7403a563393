package index

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// group adds up the finished records of one folder and kind, in some range of keys.
type group struct {
	Folder int64         `json:"f"`
	Kind   kind          `json:"k"`
	Usage  session.Usage `json:"u"`
}

// forgetSums drops those of the day that a key is in. A day is known by its keys, so each time zone has sums of its own.
func (x *Index) forgetSums(key int64) error {
	const longestDay = 50 * 3600 << countBits
	return x.run("DELETE FROM sums WHERE first BETWEEN ? AND ? AND past > ?2", key-longestDay, key)
}

// Usage adds up what the query selects, which must have no Text or File. It leaves out the records whose paths it returns,
// for the caller to read: those that are unfinished, and those of a second that is only partly in the period.
// Without byLabel the ledger may lack the labels, which can be as many as the runs.
func (x *Index) Usage(byLabel bool) (ledger session.Ledger, rest []string, err error) {
	defer guard(&err)
	outerFirst, outerPast := x.period()
	first, past := outerFirst, outerPast
	if !x.query.Since.IsZero() {
		first += 1 << countBits
	}
	if !x.query.Until.IsZero() {
		past = max(first, past-1<<countBits)
	}
	// One transaction, so that no other command's update comes between a day's sums and their being stored.
	if err := x.db.Exec("BEGIN"); err != nil {
		return nil, nil, err
	}
	const leftOut = `SELECT folder, name FROM records WHERE key >= ?1 AND key < ?2 OR key >= ?3 AND key < ?4
		UNION SELECT folder, name FROM records INDEXED BY unfinished WHERE kind IS NULL AND key >= ?1 AND key < ?4`
	err = x.each(leftOut, []any{outerFirst, first, past, outerPast}, func(row *sqlite3.Stmt) bool {
		if folder, wanted := x.folders[row.ColumnInt64(0)]; wanted {
			rest = append(rest, filepath.Join(string(folder), row.ColumnText(1)))
		}
		return true
	})
	if err != nil {
		return nil, nil, err
	}
	ledger = session.Ledger{}
	if err := x.addDays(ledger, first, past, byLabel || len(x.query.Labels) > 0); err != nil {
		return nil, nil, err
	}
	_ = x.db.Exec("COMMIT") // the next command adds those days up again
	return ledger, rest, nil
}

func (x *Index) addDays(ledger session.Ledger, first, past int64, byLabel bool) error {
	q := x.query
	q.Since = time.Time{}
	q.Until = time.Time{}
	for {
		next, found, err := x.number("SELECT min(key) FROM records WHERE key >= ? AND key < ?", first, past)
		if err != nil || !found {
			return err
		}
		year, month, day := timeOf(next).Date()
		dayFirst := keyAt(home.StartOfDay(year, month, day))
		dayPast := max(keyAt(home.StartOfDay(year, month, day+1)), next+1)
		isWhole := first <= dayFirst && dayPast <= past
		groups, err := x.groupsOf(max(first, dayFirst), min(past, dayPast), isWhole, byLabel)
		if err != nil {
			return err
		}
		for _, g := range groups {
			folder, wanted := x.folders[g.Folder]
			k := g.Kind
			like := session.Record{
				Path: filepath.Join(string(folder), "any"), Started: timeOf(next),
				Agent: k.Agent, Runtime: k.Runtime, Plugin: k.Plugin, Status: k.Status, Model: k.Model, Labels: k.Labels,
			}
			if wanted && !k.IsCopy && q.Selects(like) {
				ledger.AddLike(like, g.Usage)
			}
		}
		first = dayPast
	}
}

// groupsOf keeps the sums of a whole day for the next time.
func (x *Index) groupsOf(first, past int64, isWhole, byLabel bool) (groups []group, err error) {
	var stored []byte
	err = x.each("SELECT groups FROM sums WHERE first = ? AND past = ? AND by_label = ?", []any{first, past, byLabel}, func(row *sqlite3.Stmt) bool {
		stored = row.ColumnBlob(0, nil)
		return false
	})
	if err != nil {
		return nil, err
	}
	if stored != nil {
		err := json.Unmarshal(stored, &groups)
		return groups, err
	}
	groups, err = x.addUp(first, past)
	if err != nil {
		return nil, err
	}
	if !byLabel {
		groups = withoutLabels(groups)
	}
	if !isWhole {
		return groups, nil
	}
	if text, err := json.Marshal(groups); err == nil {
		_ = x.run("INSERT INTO sums VALUES (?, ?, ?, ?)", first, past, byLabel, string(text)) // another command may be writing
	}
	return groups, nil
}

// withoutLabels joins the groups that differ only in their labels.
func withoutLabels(groups []group) (joined []group) {
	places := map[string]int{}
	for _, g := range groups {
		g.Kind.Labels = nil
		key := fmt.Sprintf("%d %#v", g.Folder, g.Kind)
		if place, seen := places[key]; seen {
			joined[place].Usage = joined[place].Usage.Plus(g.Usage)
			continue
		}
		places[key] = len(joined)
		joined = append(joined, g)
	}
	return joined
}

func (x *Index) addUp(first, past int64) (groups []group, err error) {
	const sql = `SELECT folder, kind, count(*), sum(input_tokens + 0.0), sum(output_tokens + 0.0), sum(cost),
		sum(input_tokens IS NULL AND output_tokens IS NULL), sum(cost IS NULL)
		FROM records NOT INDEXED WHERE key >= ? AND key < ? AND kind IS NOT NULL GROUP BY folder, kind`
	err = x.each(sql, []any{first, past}, func(row *sqlite3.Stmt) bool {
		tokens := func(column int) *int64 {
			if row.ColumnType(column) == sqlite3.NULL {
				return nil
			}
			return new(int64(min(row.ColumnFloat(column), math.MaxInt64/2)))
		}
		g := group{Folder: row.ColumnInt64(0), Usage: session.Usage{
			Attempts: row.ColumnInt(2), InputTokens: tokens(3), OutputTokens: tokens(4), RunsWithoutTokens: row.ColumnInt(6), RunsWithoutCost: row.ColumnInt(7),
		}}
		if row.ColumnType(5) != sqlite3.NULL {
			g.Usage.CostUSD = new(row.ColumnFloat(5))
		}
		_ = json.Unmarshal(row.ColumnRawText(1), &g.Kind) // kindOf has written it, and the page's checksum is right
		if !g.Kind.IsLaterAttempt {
			g.Usage.Runs = g.Usage.Attempts
		}
		groups = append(groups, g)
		return true
	})
	return groups, err
}
