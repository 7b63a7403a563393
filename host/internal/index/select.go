package index

import (
	"iter"
	"math"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"
)

// The size of a page doubles from one to the next, so that a short list reads little and a long one asks seldom.
const firstPage, largestPage = 25, 10_000

// period returns the keys of the seconds that the query's period touches: from first up to, and without, past.
func (x *Index) period() (first, past int64) {
	first, past = math.MinInt64, math.MaxInt64
	if !x.query.Since.IsZero() {
		first = keyAt(x.query.Since)
	}
	if !x.query.Until.IsZero() {
		past = keyAt(x.query.Until) + 1<<countBits
	}
	return first, past
}

// Select yields the paths of the records that may be the query's, from the newest, in groups that each started within one second.
// It holds no lock while it yields. An error is the last thing that it yields.
func (x *Index) Select() iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		first, past := x.period()
		for size := firstPage; first < past; size = min(2*size, largestPage) {
			seconds, rest, err := x.page(first, past, size)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, paths := range seconds {
				if !yield(paths, nil) {
					return
				}
			}
			past = rest
		}
	}
}

// page reads the newest seconds of a range of keys, until it has size records. What is left of the range ends before rest.
func (x *Index) page(first, past int64, size int) (seconds [][]string, rest int64, err error) {
	defer guard(&err)
	sql := "SELECT key, folder, name FROM records WHERE key >= ? AND key < ? ORDER BY key DESC"
	args := []any{first, past}
	if expression := expressionOf(x.query); expression != "" {
		sql = `SELECT key, folder, name FROM terms CROSS JOIN records ON key = terms.rowid
			WHERE terms.rowid >= ? AND terms.rowid < ? AND terms MATCH ? ORDER BY terms.rowid DESC`
		args = append(args, expression)
	}
	rest = first
	count := 0
	err = x.each(sql, args, func(row *sqlite3.Stmt) bool {
		folder, wanted := x.folders[row.ColumnInt64(1)]
		if !wanted {
			return true
		}
		if second := keyAt(timeOf(row.ColumnInt64(0))); second != past {
			if count >= size {
				rest = past
				return false
			}
			past = second
			seconds = append(seconds, nil)
		}
		count++
		seconds[len(seconds)-1] = append(seconds[len(seconds)-1], filepath.Join(string(folder), row.ColumnText(2)))
		return true
	})
	return seconds, rest, err
}
