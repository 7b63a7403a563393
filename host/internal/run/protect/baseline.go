package protect

// The protected files of a run in the user's own files, where apx swaps none.

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/paths"
)

// mostWalked bounds the search for tests in a folder that is no repository.
const mostWalked = 50_000

// Baseline is how they stood before a task began. It is stored with each attempt, so that no retry or crash makes an edit look old.
type Baseline struct {
	// Root is the repository, or else the folder of the run. Prefix is that folder within it.
	Root   string `json:"root"`
	Prefix string `json:"prefix"`
	// Commit has every file that Files lacks. It is empty if there is none.
	Commit string `json:"commit"`
	Files  []File `json:"files"`
}

// File has a checksum for each line of one, and so none of its text.
type File struct {
	Path  files.Path `json:"path"`
	Lines []uint32   `json:"lines"`
}

// TakeBaseline reads the protected files that git does not have as they are now.
func TakeBaseline(ctx context.Context, commands session.Commands, dir string) (Baseline, error) {
	dir = paths.Real(dir)
	b := Baseline{Root: dir}
	var uncommitted []string
	if survey, err := git.TakeSurvey(ctx, dir); err == nil {
		b.Root, b.Commit, uncommitted = git.RootOf(dir), survey.Commit, survey.Differing()
		b.Prefix, _ = paths.Relative(b.Root, dir)
	} else {
		uncommitted = filesUnder(dir)
	}
	rules := New(commands, b.Root, b.Prefix)
	for _, file := range slices.Concat(uncommitted, rules.scripts) { // Git may ignore a script.
		if rules.coversLinesOf(file) {
			b.Files = append(b.Files, rules.readFile(b.Root, file))
		}
	}
	return b, ctx.Err()
}

func filesUnder(root string) (found []string) {
	walked := 0
	_ = fs.WalkDir(os.DirFS(root), ".", func(file string, entry fs.DirEntry, err error) error { // It passes over what it cannot read.
		switch walked++; {
		case walked > mostWalked:
			return fs.SkipAll
		case err != nil || file == ".":
		case entry.IsDir() && (strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"node_modules", "site-packages", "__pycache__", "target"}, entry.Name())):
			return fs.SkipDir
		case entry.Type().IsRegular():
			found = append(found, file)
		}
		return nil
	})
	return found
}

func (r Rules) coversLinesOf(file string) bool { return r.Covers(file) || r.mayHoldTests(file) }

func (r Rules) readFile(root, file string) File {
	return File{Path: files.Path(file), Lines: sumsOf(r.linesAt(file, filepath.Join(root, file)))}
}

// linesAt has none for a file that cannot be read, or that is too long for a test.
func (r Rules) linesAt(file, path string) []string {
	const longest = 16 << 20
	if files.Size(path) > longest {
		return nil
	}
	text, _ := files.Read(path)
	return r.linesOf(file, string(text))
}

// Weakened lists the protected files that have lost lines since or had tests switched off, and the new ones that take over the old tests.
// place returns where each of the user's paths is now.
func (b Baseline) Weakened(ctx context.Context, commands session.Commands, place func(string) string) ([]string, error) {
	rules := New(commands, b.Root, b.Prefix)
	before := map[string][]uint32{}
	for _, file := range b.Files {
		before[string(file.Path)] = file.Lines
	}
	var weakened []string
	if b.Commit != "" {
		repo := git.Repo{Dir: place(b.Root)}
		untracked, err := repo.List(ctx, "ls-files", "--others", "--exclude-standard", "-z", "--", "*_test.go", "*conftest.py")
		if err != nil {
			return nil, err
		}
		for _, file := range untracked {
			if _, isKnown := before[file]; !isKnown && rules.takesOverTests(repo.Dir, file) {
				weakened = append(weakened, file)
			}
		}
		changed, err := repo.List(ctx, "diff-index", "--name-only", "-z", "--no-renames", "--ignore-submodules", "--diff-filter=a", b.Commit, "--")
		if err != nil {
			return nil, err
		}
		for _, file := range changed {
			if _, isKnown := before[file]; isKnown || !rules.coversLinesOf(file) {
				continue
			}
			text, err := repo.Output(ctx, "cat-file", "--filters", b.Commit+":"+file)
			if err != nil {
				return nil, err
			}
			before[file] = sumsOf(rules.linesOf(file, text))
		}
	}
	var deletedModules []string // The declaration of one of Rust's may go with its file.
	for file := range before {
		if rules.mayHoldTests(file) && !files.IsThere(place(filepath.Join(b.Root, file))) {
			deletedModules = append(deletedModules, moduleOf(file), moduleOf(file)+conditional)
		}
	}
	for file, lines := range before {
		if !rules.coversLinesOf(file) {
			continue
		}
		now := rules.linesAt(file, place(filepath.Join(b.Root, file)))
		if rules.mayHoldTests(file) {
			now = append(now, deletedModules...)
		}
		if isWeakened(lines, now) {
			weakened = append(weakened, file)
		}
	}
	slices.Sort(weakened)
	return weakened, nil
}

func baselineFile(dir session.RunDir) string { return dir.Path("baseline.json") }

// Save stores it with an attempt.
func (b Baseline) Save(dir session.RunDir) error { return files.SwapJSON(baselineFile(dir), b) }

// BaselineOf returns that of an attempt that has ended, or nil if it has none. What the user has committed since counts as reviewed.
func BaselineOf(ctx context.Context, h home.Home, r session.Record, commands session.Commands) (b *Baseline, err error) {
	err = files.ReadJSON(baselineFile(session.Dir(h, r.ID)), &b)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || b.Commit == "" || r.Completed == nil {
		return b, err
	}
	repo := git.Repo{Dir: b.Root}
	since := fmt.Sprintf("--max-age=%d", r.Completed.Unix())
	committed, _ := repo.List(ctx, "log", since, "--format=", "--name-only", "--no-renames", "-z", b.Commit+"..HEAD") // Without them, more is doubted.
	rules := New(commands, b.Root, b.Prefix)
	for _, file := range slices.Compact(slices.Sorted(slices.Values(committed))) {
		if rules.coversLinesOf(file) { // Of two entries for a file, the later counts.
			b.Files = append(b.Files, rules.readFile(b.Root, file))
		}
	}
	return b, nil
}
