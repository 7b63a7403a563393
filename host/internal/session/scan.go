package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// file is a record's file, known by name alone.
type file struct{ dir, name string }

func (f file) path() string { return f.dir + "/" + f.name }

// id is the run's id that the name ends with. The Node APX's names have none.
func (f file) id() string {
	stem := strings.TrimSuffix(f.name, ".md")
	id := stem[strings.LastIndexByte(stem, '-')+1:]
	if !IsID(id) {
		return ""
	}
	return id
}

// day is the date that the name starts with, if any.
func (f file) day() string {
	if f.name[0] < '0' || f.name[0] > '9' {
		return ""
	}
	return f.name[:min(len(f.name), len(time.DateOnly))]
}

// Folders lists those of a project and an agent that exist; an empty one means all.
func (s Store) Folders(projectID, agent string) ([]Folder, error) {
	if agent != "" && !home.IsSlug(agent) {
		return nil, nil
	}
	projects, err := s.namesOr(projectID, s.Home.Path("projects"))
	if err != nil {
		return nil, err
	}
	var found []Folder
	for _, project := range projects {
		slugs, err := s.namesOr(agent, s.Home.Path("projects", project, "agents"))
		if err != nil {
			return nil, err
		}
		for _, slug := range slugs {
			dir := filepath.Join(s.Home.AgentDir(project, slug), "sessions")
			info, err := os.Stat(dir)
			if err == nil && info.IsDir() {
				found = append(found, Folder(dir))
			} else if err != nil && s.passOver(err) != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func isRecordName(name string) bool { return strings.HasSuffix(name, ".md") && name[0] != '.' }

// Names lists its records' files, unsorted.
func (f Folder) Names() ([]string, error) {
	names, err := namesIn(string(f), -1)
	return slices.DeleteFunc(names, func(name string) bool { return !isRecordName(name) }), err
}

// HasRecords reads only the start of each folder.
func (s Store) HasRecords(projectID, agent string) (bool, error) {
	const few = 100
	folders, err := s.Folders(projectID, agent)
	return slices.ContainsFunc(folders, func(f Folder) bool {
		names, _ := namesIn(string(f), few) // a search warns of that
		return slices.ContainsFunc(names, isRecordName)
	}), err
}

// files lists the records of a project and an agent; an empty one means all.
func (s Store) files(projectID, agent string) ([]file, error) {
	folders, err := s.Folders(projectID, agent)
	if err != nil {
		return nil, err
	}
	var found []file
	for _, f := range folders {
		names, err := f.Names()
		if err != nil && s.passOver(err) != nil {
			return nil, err
		}
		found = slices.Grow(found, len(names))
		for _, name := range names {
			found = append(found, file{string(f), name})
		}
	}
	return found, nil
}

// namesOr returns only, or if that is empty the names in dir, unsorted.
func (s Store) namesOr(only, dir string) ([]string, error) {
	if only != "" {
		return []string{only}, nil
	}
	names, err := namesIn(dir, -1)
	if err != nil {
		return nil, s.passOver(err)
	}
	return names, nil
}

func namesIn(dir string, most int) ([]string, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(most)
}

// passOver lets a search go on without one file or folder. It returns an error that would hide any other as well.
func (s Store) passOver(err error) error {
	switch {
	case files.Exhausted(err):
		return err
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, errUnwanted):
	default:
		s.Warn(err)
	}
	return nil
}

// NewestFirst is the order of every list. It breaks ties as the Node APX numbers its records, where 100 follows 99.
func NewestFirst(a, b Record) int {
	return cmp.Or(b.Started.Compare(a.Started), len(b.ID)-len(a.ID), cmp.Compare(b.Path, a.Path))
}

// newestFirst passes take the records by start time, until that is false. Names give the day.
func (s Store) newestFirst(ctx context.Context, all []file, readOne func(path string) (Record, error), take func(Record) bool) error {
	days := map[string][]*file{}
	for i, f := range all {
		days[f.day()] = append(days[f.day()], &all[i])
	}
	for _, day := range slices.Backward(slices.Sorted(maps.Keys(days))) {
		if goesOn, err := s.takeDay(ctx, byLastWrite(days[day]), readOne, take); !goesOn {
			return err
		}
	}
	return nil
}

// takeDay goes by the fact that no run started after its file was last written. So files are read in that order,
// until no unread one can be newer than the next to be taken.
func (s Store) takeDay(ctx context.Context, day []writtenFile, readOne func(string) (Record, error), take func(Record) bool) (goesOn bool, err error) {
	const clockSlack = 20 * time.Millisecond // File times come from a coarser clock.
	// The records that have been read and not yet taken, the newest first.
	var waiting []*Record
	for _, f := range day {
		for ; len(waiting) > 0 && waiting[0].Started.After(f.written.Add(clockSlack)); waiting = waiting[1:] {
			if !take(*waiting[0]) {
				return false, nil
			}
		}
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		r, err := readOne(f.path)
		if err == nil {
			place, _ := slices.BinarySearchFunc(waiting, &r, func(a, b *Record) int { return NewestFirst(*a, *b) })
			waiting = slices.Insert(waiting, place, &r)
		} else if s.passOver(err) != nil {
			return false, err
		}
	}
	return !slices.ContainsFunc(waiting, func(r *Record) bool { return !take(*r) }), nil
}

type writtenFile struct {
	path    string
	written time.Time
}

// byLastWrite puts the latest first, and leaves out a file that has been pruned meanwhile.
func byLastWrite(day []*file) []writtenFile {
	var written []writtenFile
	for _, f := range day {
		if info, err := os.Stat(f.path()); err == nil {
			written = append(written, writtenFile{f.path(), info.ModTime()})
		}
	}
	slices.SortFunc(written, func(a, b writtenFile) int { return b.written.Compare(a.written) })
	return written
}
