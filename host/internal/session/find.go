package session

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// Find returns the whole record that a user names: by id, a unique start of one, native id, file stem,
// AGENT/ID or "last". Ids are found in any project; projectID is for "last" and for ids that repeat.
func (s Store) Find(ctx context.Context, name, projectID string) (Record, error) {
	path, err := s.locate(ctx, strings.TrimSpace(name), projectID)
	if err != nil {
		return Record{}, err
	}
	return Read(path)
}

// ByID reads the header of the record with exactly this id. Its error is fs.ErrNotExist only if there is none.
func (s Store) ByID(id string) (Record, error) {
	if !IsID(id) {
		return Record{}, fs.ErrNotExist
	}
	dir := Dir(s.Home, id)
	journal, err := dir.Journal()
	if err == nil {
		return ReadHeader(s.Home.Path(journal.Record))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return Record{}, err
	}
	if _, err := os.Stat(string(dir)); err != nil {
		return Record{}, err
	}
	// A power cut can take the journal and leave the record.
	paths, err := s.PathsByID()
	if err != nil {
		return Record{}, err
	}
	if paths[id] == "" {
		return Record{}, fs.ErrNotExist
	}
	return ReadHeader(paths[id])
}

// PathsByID lists every record that has a run's id, damaged ones too. It fails rather than leave any out.
func (s Store) PathsByID() (map[string]string, error) {
	var passedOver error
	s.Warn = func(err error) { passedOver = err }
	all, err := s.files("", "")
	if err != nil {
		return nil, err
	}
	if passedOver != nil {
		return nil, passedOver
	}
	paths := make(map[string]string, len(all))
	for _, f := range all {
		if id := f.id(); id != "" {
			paths[id] = f.path()
		}
	}
	return paths, nil
}

func (s Store) locate(ctx context.Context, name, projectID string) (string, error) {
	lower := strings.TrimSuffix(strings.ToLower(name), ".md")
	if lower == "last" {
		r, err := s.Last(ctx, projectID)
		return r.Path, err
	}
	r, err := s.ByID(lower)
	if err == nil || files.Exhausted(err) {
		return r.Path, err
	}
	all, err := s.files("", "")
	if err != nil {
		return "", err
	}
	switch found := s.named(all, lower, projectID); len(found) {
	case 0:
		return s.locateNative(ctx, all, name)
	case 1:
		return found[0].path(), nil
	default:
		return "", ambiguous(name, found)
	}
}

// locateNative returns the newest run of the native session with this id.
func (s Store) locateNative(ctx context.Context, all []file, id string) (string, error) {
	s.Warn = func(error) {} // a damaged record is not what was asked about
	mentions := func(header string) bool { return id != "" && strings.Contains(header, id) }
	readOne := func(path string) (Record, error) { return read(path, false, mentions) }
	found := ""
	err := s.newestFirst(ctx, all, readOne, func(r Record) bool {
		if r.SessionID == id || r.Format == 0 && strings.Contains(r.TranscriptPath, "/"+id+".") {
			found = r.Path
		}
		return found == ""
	})
	if err != nil || found != "" {
		return found, err
	}
	return "", fault.NotFound.Errorf("no session %q; `apx session list --all` shows the newest", id)
}

func (s Store) named(all []file, name, projectID string) []file {
	agent, name := filepath.Split(name)
	var byStem, byID []file
	for _, f := range all {
		if name == "" || agent != "" && !strings.HasSuffix(f.dir, "/"+agent+"sessions") {
			continue
		}
		if strings.EqualFold(strings.TrimSuffix(f.name, ".md"), name) {
			byStem = append(byStem, f)
		} else if strings.HasPrefix(f.id(), name) {
			byID = append(byID, f)
		}
	}
	store := s.Home.Path("projects", projectID) + "/"
	if here := slices.DeleteFunc(slices.Clone(byStem), func(f file) bool { return !strings.HasPrefix(f.dir, store) }); len(here) > 0 {
		return here
	}
	return append(byStem, byID...)
}

func ambiguous(name string, found []file) error {
	const most = 10
	var lines []string
	for _, f := range found[:min(len(found), most)] {
		if r, err := ReadHeader(f.path()); err == nil {
			lines = append(lines, "\n  "+strings.Join([]string{r.Name(), r.Runtime, string(r.Status), "project " + r.ProjectID()}, "  "))
		}
	}
	slices.Sort(lines)
	if len(found) > most {
		lines = append(lines, "\n  …")
	}
	return fault.Usage.Errorf("%q could be any of %d sessions; name one of these, with --project if they read the same:%s", name, len(found), strings.Join(lines, ""))
}
