package session

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
)

// Find returns the whole record that a user names: by id, a unique start of one, native id, file stem,
// AGENT/ID or "last". Ids are found in any project; projectID is for "last" and for ids that repeat.
func (s Store) Find(name, projectID string) (Record, error) {
	path, err := s.locate(strings.TrimSpace(name), projectID)
	if err != nil {
		return Record{}, err
	}
	r, err := Read(path)
	if err != nil {
		return Record{}, err
	}
	return s.Settle(r), nil
}

// ByID reads the header of the record with exactly this id, through its run's folder and without a search.
func ByID(h home.Home, id string) (Record, error) {
	if !IsID(id) {
		return Record{}, fs.ErrNotExist
	}
	journal, err := Dir(h, id).Journal()
	if err != nil {
		return Record{}, err
	}
	return ReadHeader(h.Path(journal.Record))
}

func (s Store) locate(name, projectID string) (string, error) {
	lower := strings.TrimSuffix(strings.ToLower(name), ".md")
	if lower == "last" {
		for r := range s.All(Query{Project: projectID}) {
			return r.Path, nil
		}
		return "", fault.NotFound.Errorf("this project has no sessions yet; `apx session list --all` shows those of other projects")
	}
	if r, err := ByID(s.Home, lower); err == nil {
		return r.Path, nil
	}
	all := s.files("", "")
	switch found := s.named(all, lower, projectID); len(found) {
	case 0:
	case 1:
		return found[0].path(), nil
	default:
		return "", ambiguous(name, found)
	}
	quiet := s
	quiet.Warn = func(error) {}
	for r := range quiet.newestFirst(all, func(header string) bool { return strings.Contains(header, name) }) {
		if name != "" && (r.SessionID == name || r.Format == 0 && strings.Contains(r.TranscriptPath, "/"+name+".")) {
			return r.Path, nil
		}
	}
	return "", fault.NotFound.Errorf("no session %q; `apx session list --all` shows the newest", name)
}

func (s Store) named(all []file, name, projectID string) []file {
	agent, name := filepath.Split(name)
	var byStem, byID []file
	for _, f := range all {
		if name == "" || agent != "" && !strings.HasSuffix(f.dir, "/"+agent+"sessions") {
			continue
		}
		stem := strings.TrimSuffix(f.name, ".md")
		if strings.EqualFold(stem, name) {
			byStem = append(byStem, f)
		} else if id := stem[strings.LastIndexByte(stem, '-')+1:]; strings.HasPrefix(id, name) && IsID(id) {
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
