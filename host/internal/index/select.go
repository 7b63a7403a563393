package index

import (
	"math"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"
)

// Cursor goes through the records that may be the query's, from the newest. It holds no lock between calls.
type Cursor struct {
	index      *Index
	expression string
	// The keys that are left are from first up to, and without, past.
	first, past int64
	// size doubles, so that a short list reads little and a long one asks seldom.
	size int
}

// Select does not read yet.
func (x *Index) Select() *Cursor {
	const firstSize = 25
	c := &Cursor{index: x, expression: expressionOf(x.query), first: math.MinInt64, past: math.MaxInt64, size: firstSize}
	if !x.query.Since.IsZero() {
		c.first = keyAt(x.query.Since)
	}
	if !x.query.Until.IsZero() {
		c.past = keyAt(x.query.Until) + 1<<countBits
	}
	return c
}

// Next returns the paths of some more, in groups that each started within one second. At the end it returns none.
func (c *Cursor) Next() (seconds [][]string, err error) {
	defer guard(&err)
	if c.past <= c.first {
		return nil, nil
	}
	sql := "SELECT key, folder, name FROM records WHERE key >= ? AND key < ? ORDER BY key DESC"
	args := []any{c.first, c.past}
	if c.expression != "" {
		sql = `SELECT key, folder, name FROM terms CROSS JOIN records ON key = terms.rowid
			WHERE terms.rowid >= ? AND terms.rowid < ? AND terms MATCH ? ORDER BY terms.rowid DESC`
		args = append(args, c.expression)
	}
	count := 0
	isLast := true
	err = c.index.each(sql, args, func(row *sqlite3.Stmt) bool {
		folder, wanted := c.index.folders[row.ColumnInt64(1)]
		if !wanted {
			return true
		}
		if second := keyAt(timeOf(row.ColumnInt64(0))); second != c.past || count == 0 {
			if count >= c.size {
				isLast = false
				return false
			}
			c.past = second
			seconds = append(seconds, nil)
		}
		count++
		seconds[len(seconds)-1] = append(seconds[len(seconds)-1], filepath.Join(string(folder), row.ColumnText(2)))
		return true
	})
	if isLast {
		c.past = c.first
	}
	const largest = 10_000
	c.size = min(2*c.size, largest)
	return seconds, err
}
