package swap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// tree maps paths to "MODE CONTENT", "-> TARGET" or, for a folder, "/".
type tree map[string]string

var (
	before = tree{
		"edited": "600 old\r\n", "same": "644 same", "link": "-> same", "was-link": "-> same", "was-file": "644 file",
		"gone": "/", "gone/file": "755 gone", "was-folder": "/", "was-folder/empty": "/", "was-folder/file": "644 inner",
	}
	after = tree{
		"edited": "600 new\r\n", "same": "644 same", "link": "-> edited", "was-link": "644 plain", "was-folder": "644 flat",
		"was-file": "/", "was-file/deep": "/", "was-file/deep/new": "755 new",
	}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (files tree) write(t *testing.T, root string) {
	t.Helper()
	for name, entry := range files {
		path := filepath.Join(root, name)
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		kind, content, _ := strings.Cut(entry, " ")
		switch kind {
		case "/":
			check(t, os.MkdirAll(path, 0o755))
		case "->":
			check(t, os.Symlink(content, path))
		default:
			var mode fs.FileMode
			_, err := fmt.Sscanf(kind, "%o", &mode)
			check(t, err)
			check(t, os.WriteFile(path, []byte(content), mode))
			check(t, os.Chmod(path, mode))
		}
	}
}

func read(t *testing.T, root string) tree {
	t.Helper()
	files := tree{}
	check(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root {
			return err
		}
		name := path[len(root)+1:]
		switch {
		case info.IsDir():
			files[name] = "/"
		case info.Mode()&fs.ModeSymlink != 0:
			target, err := os.Readlink(path)
			files[name] = "-> " + target
			return err
		default:
			content, err := os.ReadFile(path)
			files[name] = fmt.Sprintf("%o %s", info.Mode().Perm(), content)
			return err
		}
		return nil
	}))
	return files
}

// fixture is a tree that is about to go from before to after.
type fixture struct {
	*testing.T
	Places
	base  string
	edits []Edit
}

func newFixture(t *testing.T) fixture {
	f := fixture{T: t, base: t.TempDir()}
	f.Places = Places{Root: filepath.Join(f.base, "root"), State: filepath.Join(f.base, "state"), Kept: filepath.Join(f.base, "kept")}
	before.write(t, f.Root)
	after.write(t, filepath.Join(f.State, "new"))
	isFile := func(entry string) bool { return entry != "" && entry != "/" }
	for _, path := range slices.Sorted(maps.Keys(after)) {
		if isFile(after[path]) {
			f.edits = append(f.edits, Edit{Path: path, Source: filepath.Join(f.State, "new", path), Replaces: isFile(before[path])})
		}
	}
	for _, path := range slices.Sorted(maps.Keys(before)) {
		if isFile(before[path]) && !isFile(after[path]) {
			f.edits = append(f.edits, Edit{Path: path})
		}
	}
	return f
}

func (f fixture) plan() *Swap {
	f.Helper()
	s, err := Plan(f.Context(), f.Places, f.edits)
	check(f.T, err)
	return s
}

func (f fixture) pending() *Swap {
	f.Helper()
	s, err := Pending(f.Places)
	check(f.T, err)
	return s
}

func (f fixture) expect(want tree) {
	f.Helper()
	if got := read(f.T, f.Root); !maps.Equal(got, want) {
		f.Fatalf("the tree is\n%q, want\n%q", got, want)
	}
	if _, err := os.Stat(f.State); !errors.Is(err, fs.ErrNotExist) {
		f.Fatalf("the state is left: %v", err)
	}
}

// expectNothingLost checks what must hold at every instant before Finish.
func (f fixture) expectNothingLost() {
	f.Helper()
	everything := slices.Collect(maps.Values(read(f.T, f.base)))
	now := read(f.T, f.Root)
	for path, entry := range before {
		if !slices.Contains(everything, entry) {
			f.Fatalf("%s is lost", path)
		}
		staysAFile := entry != "/" && after[path] != "" && after[path] != "/"
		if staysAFile && now[path] != entry && now[path] != after[path] {
			f.Fatalf("%s is neither old nor new, but %q", path, now[path])
		}
	}
}

// failing fails write number n and, as for a process that has died, all later ones if forEver is set.
func failing(n int, forEver bool) func() error {
	count := 0
	return func() error {
		count++
		if count == n || forEver && count > n {
			return syscall.ENOSPC
		}
		return nil
	}
}

func onEachFileSystem(t *testing.T, test func(t *testing.T, basic bool)) {
	t.Parallel()
	for name, basic := range map[string]bool{"exchange": false, "basic": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, basic)
		})
	}
}

func TestAFailureAtAnyStepIsUndone(t *testing.T) {
	onEachFileSystem(t, func(t *testing.T, basic bool) {
		for n, reached := 1, true; reached; n++ {
			f := newFixture(t)
			s := f.plan()
			fail := failing(n, false)
			reached = false
			s.disk = disk{basic: basic, before: func() error {
				err := fail()
				reached = reached || err != nil
				return err
			}}
			err := s.Run(t.Context(), nil)
			s.disk.before = nil
			f.expectNothingLost()
			end := s.Undo
			want := before
			if err == nil {
				end = s.Finish
				want = after
			}
			outcome, err := end()
			check(t, err)
			if len(outcome.Edited) > 0 || outcome.Kept != "" {
				t.Fatalf("write %d: %+v", n, outcome)
			}
			f.expect(want)
		}
	})
}

func TestDeathAtAnyStepIsUndoneByProcessesThatDieToo(t *testing.T) {
	onEachFileSystem(t, func(t *testing.T, basic bool) {
		for n, ran := 1, false; !ran; n++ {
			f := newFixture(t)
			s := f.plan()
			s.disk = disk{basic: basic, before: failing(n, true)}
			ran = s.Run(t.Context(), nil) == nil
			for life := 1; ; life++ {
				f.expectNothingLost()
				s = f.pending()
				if s == nil {
					break
				}
				s.disk = disk{basic: basic, before: failing(life, true)}
				if outcome, _ := s.Undo(); len(outcome.Edited) > 0 || outcome.Kept != "" {
					t.Fatalf("write %d, life %d: %+v", n, life, outcome)
				}
			}
			f.expect(before)
		}
	})
}

func TestDeathAtAnyStepOfFinishIsFinishedLater(t *testing.T) {
	for n, finished := 1, false; !finished; n++ {
		f := newFixture(t)
		s := f.plan()
		check(t, s.Run(t.Context(), "memo"))
		s.disk.before = failing(n, true)
		_, err := s.Finish()
		finished = err == nil
		if s = f.pending(); s != nil {
			var memo string
			check(t, s.Memo(&memo))
			complete, err := s.Complete()
			if err != nil || !complete || memo != "memo" {
				t.Fatalf("write %d: complete %t, memo %q, %v", n, complete, memo, err)
			}
			_, err = s.Finish()
			check(t, err)
		}
		f.expect(after)
	}
}

func TestAWriteByTheUserAtAnyStepSurvives(t *testing.T) {
	for _, path := range []string{"edited", "gone/file", "was-file/deep/new", "was-folder/more"} {
		for n, reached := 1, true; reached; n++ {
			f := newFixture(t)
			s := f.plan()
			count := 0
			written := false
			s.disk.before = func() error {
				count++
				if count == n {
					written = os.WriteFile(filepath.Join(f.Root, path), []byte("mine"), 0o600) == nil
				}
				return nil
			}
			end := s.Finish
			if err := s.Run(t.Context(), nil); err != nil {
				end = s.Undo
			}
			reached = count >= n
			s.disk.before = nil
			_, err := end()
			check(t, err)
			if got := read(t, f.Root)[path]; written && !strings.HasSuffix(got, " mine") {
				t.Fatalf("%s, written before write %d, is %q", path, n, got)
			}
		}
	}
}

func TestUndoLeavesWhatWasEditedSinceAndKeepsItsOriginal(t *testing.T) {
	f := newFixture(t)
	check(t, f.plan().Run(t.Context(), nil))
	tree{"edited": "600 later"}.write(t, f.Root)
	s := f.pending()
	if complete, err := s.Complete(); complete || err != nil {
		t.Fatal(complete, err)
	}
	outcome, err := s.Undo()
	check(t, err)
	want := maps.Clone(before)
	want["edited"] = "600 later"
	f.expect(want)
	if !slices.Equal(outcome.Edited, []string{"edited"}) || !maps.Equal(read(t, outcome.Kept), tree{"edited": before["edited"]}) {
		t.Fatalf("%+v", outcome)
	}
}

func TestFinishKeepsWhatWasWrittenThroughAnOpenFile(t *testing.T) {
	f := newFixture(t)
	file, err := os.OpenFile(filepath.Join(f.Root, "edited"), os.O_APPEND|os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	s := f.plan()
	check(t, s.Run(t.Context(), nil))
	_, err = file.WriteString("late")
	check(t, err)
	outcome, err := s.Finish()
	check(t, err)
	if kept := read(t, outcome.Kept); kept["edited"] != before["edited"]+"late" {
		t.Fatal(kept)
	}
}

func TestUndoFollowsNoLinkThatHasReplacedAFolder(t *testing.T) {
	f := newFixture(t)
	check(t, f.plan().Run(t.Context(), nil))
	outside := t.TempDir()
	check(t, os.Remove(filepath.Join(f.Root, "gone")))
	check(t, os.Symlink(outside, filepath.Join(f.Root, "gone")))
	outcome, err := f.pending().Undo()
	check(t, err)
	if len(read(t, outside)) > 0 || read(t, outcome.Kept)["gone/file"] != before["gone/file"] {
		t.Fatalf("%+v", outcome)
	}
}

func TestRunStopsWithItsContext(t *testing.T) {
	f := newFixture(t)
	s := f.plan()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s.disk.before = func() error {
		if read(t, f.Root)["edited"] == after["edited"] {
			cancel()
		}
		return nil
	}
	if err := s.Run(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	_, err := s.Undo()
	check(t, err)
	f.expect(before)
}

func TestPlanRefusesWhatIsInTheWay(t *testing.T) {
	for path, want := range map[string]string{
		"same":       "same: already exists",
		"same/file":  "same: a file or link is where",
		"link/file":  "link: a file or link is where",
		"was-folder": "a folder with other files",
		"../outside": "not a plain path",
	} {
		f := newFixture(t)
		_, err := Plan(t.Context(), f.Places, []Edit{{Path: path, Source: filepath.Join(f.State, "new", "edited")}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestAJournalThatCannotBeReadIsLeftAlone(t *testing.T) {
	for _, journal := range []string{"{", `{"version": 2}`, "missing"} {
		f := newFixture(t)
		s := f.plan()
		check(t, s.Run(t.Context(), nil))
		check(t, os.WriteFile(s.journalFile(), []byte(journal), 0o600))
		if journal == "missing" {
			check(t, os.Remove(s.journalFile()))
		}
		if _, err := Pending(f.Places); err == nil {
			t.Errorf("%s was accepted", journal)
		}
		f.expectNothingLost()
	}
}

func TestAPathKeepsItsBytes(t *testing.T) {
	text, err := files.Path("caf\xe9\n").MarshalText()
	check(t, err)
	var path files.Path
	check(t, path.UnmarshalText([]byte(strings.ToValidUTF8(string(text), "?"))))
	if path != "caf\xe9\n" {
		t.Fatalf("%q", path)
	}
}
