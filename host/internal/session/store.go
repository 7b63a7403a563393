package session

import (
	"cmp"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/home"
)

// noAgent is the folder of runs that have no agent. No slug can start with an underscore.
const noAgent = "_none"

// PathFor returns where a new record belongs.
func PathFor(h home.Home, projectID string, r Record) string {
	name := r.Started.Format(time.DateOnly) + "-" + r.Runtime + "-" + r.ID + ".md"
	return filepath.Join(h.AgentDir(projectID, cmp.Or(r.Agent, noAgent)), "sessions", name)
}

// Store reads the records in one apx home.
type Store struct {
	Home home.Home
	// Settle returns a record as it truly stands, recovering the run if its supervisor has died.
	Settle func(Record) Record
	// Warn is told of each record that cannot be read.
	Warn func(error)
}

// Query selects records. An empty field selects all.
type Query struct {
	// Project is an apx_id.
	Project string
	Agent   string
	Runtime string
	Status  Status
	Since   time.Time
}

// mayMatch rules most records out by their text, which costs far less than parsing it.
// One that is running or waits for its plugin may have any status once it is settled.
func (q Query) mayMatch(header string) bool {
	has := func(text string) bool { return strings.Contains(header, text) }
	settled := has("\nformat:") && !has(string(Running)) && !has("error_kind: plugin")
	return has(q.Runtime) && (q.Status == "" || !settled || has("status: "+string(q.Status)) || has(`status: "`) || has("status: '"))
}

// List returns the newest records that match, without prompt and reply. A limit of 0 gives them all.
func (s Store) List(q Query, limit int) []Record {
	records := []Record{}
	for r := range s.All(q) {
		if records = append(records, r); len(records) == limit {
			break
		}
	}
	return records
}

// All yields the records that match, newest first and without prompt and reply. It reads no more files than it must.
func (s Store) All(q Query) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for r := range s.newestFirst(s.files(q.Project, q.Agent), q.mayMatch) {
			if r.Started.Before(q.Since) {
				return
			}
			if q.Runtime != "" && r.Runtime != q.Runtime && r.Plugin != q.Runtime {
				continue
			}
			if r = s.Settle(r); (q.Status == "" || r.Status == q.Status) && !yield(r) {
				return
			}
		}
	}
}

// file is a record's file, known by name alone.
type file struct{ dir, name string }

func (f file) path() string { return f.dir + "/" + f.name }

// files lists the records of a project and an agent; an empty one means all.
func (s Store) files(projectID, agent string) []file {
	if agent != "" && !home.IsName(agent) {
		return nil
	}
	var found []file
	for _, project := range s.namesOr(projectID, s.Home.Path("projects")) {
		for _, slug := range s.namesOr(agent, s.Home.Path("projects", project, "agents")) {
			dir := filepath.Join(s.Home.AgentDir(project, slug), "sessions")
			names := s.namesOr("", dir)
			found = slices.Grow(found, len(names))
			for _, name := range names {
				if strings.HasSuffix(name, ".md") && name[0] != '.' {
					found = append(found, file{dir, name})
				}
			}
		}
	}
	return found
}

// namesOr returns only, or if that is empty the names in dir, unsorted.
func (s Store) namesOr(only, dir string) []string {
	if only != "" {
		return []string{only}
	}
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrPermission) {
		s.Warn(err)
	}
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(-1) // a stray file where a folder belongs has no records
	return names
}

// newestFirst orders by start time. Names give the day. Within a day, no run started after its file was last
// written, so files are read in that order until no unread one can be newer than the next to yield.
func (s Store) newestFirst(all []file, wanted func(header string) bool) iter.Seq[Record] {
	const clockSlack = 20 * time.Millisecond // file times come from a coarser clock
	return func(yield func(Record) bool) {
		days := map[string][]int32{} // places in all, which are far smaller than its entries
		for i, f := range all {
			day := ""
			if f.name[0] >= '0' && f.name[0] <= '9' {
				day = f.name[:min(len(f.name), len(time.DateOnly))]
			}
			days[day] = append(days[day], int32(i))
		}
		for _, day := range slices.Backward(slices.Sorted(maps.Keys(days))) {
			var waiting byStart
			for _, f := range byLastWrite(all, days[day]) {
				for waiting.newerThan(f.written.Add(clockSlack)) {
					if !yield(waiting.take()) {
						return
					}
				}
				if r, err := read(f.path(), false, wanted); err == nil {
					waiting.add(r)
				} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errUnwanted) {
					s.Warn(err)
				}
			}
			for len(waiting) > 0 {
				if !yield(waiting.take()) {
					return
				}
			}
		}
	}
}

type writtenFile struct {
	file
	written time.Time
}

// byLastWrite asks relative to each open folder, which spares the kernel most of the path.
func byLastWrite(all []file, places []int32) []writtenFile {
	written := make([]writtenFile, 0, len(places))
	for len(places) > 0 {
		dir := all[places[0]].dir
		folder, _ := unix.Open(dir, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		for ; len(places) > 0 && all[places[0]].dir == dir; places = places[1:] {
			var stat unix.Stat_t
			if f := all[places[0]]; unix.Fstatat(folder, f.name, &stat, 0) == nil {
				written = append(written, writtenFile{f, time.Unix(stat.Mtim.Unix())})
			}
		}
		_ = unix.Close(folder)
	}
	slices.SortFunc(written, func(a, b writtenFile) int { return b.written.Compare(a.written) })
	return written
}

// HasAgent tells whether the query's agent has any records.
func (s Store) HasAgent(q Query) bool {
	return len(s.files(q.Project, q.Agent)) > 0
}

// Count returns how many records match, or -1 if that cannot be told from the files' names.
func (s Store) Count(q Query) int {
	if q != (Query{Project: q.Project, Agent: q.Agent}) {
		return -1
	}
	return len(s.files(q.Project, q.Agent))
}

// LoadBodies adds prompt and reply to listed records.
func LoadBodies(records []Record) {
	for i, r := range records {
		if whole, err := Read(r.Path); err == nil {
			records[i].Prompt, records[i].Output, records[i].SessionID = whole.Prompt, whole.Output, whole.SessionID
		}
	}
}
