package batch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/batch/taskfile"
)

func parse(file, text string) ([]taskfile.Line, error) {
	problems := &taskfile.Problems{File: file}
	lines, err := taskfile.Parse(text, keyTypes(), problems)
	if err != nil {
		return nil, err
	}
	return lines, problems.Err()
}

// Whatever is done to a file, a line that has begun keeps its run when it is there, no two tasks share a run or a name,
// and no run passes for that of other text.
func TestEditingAFileNeverRepeatsOrMixesUpTasks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var manifest Manifest
		begunWith := map[string]string{}
		for range 6 {
			var text []string
			for _, n := range random.Perm(8)[:1+random.IntN(8)] {
				if n < 5 {
					text = append(text, fmt.Sprintf(`{"prompt": "%d"}`, n))
				} else {
					text = append(text, fmt.Sprintf(`{"name": "task-%d", "prompt": "named %d"}`, n-4, n*10+random.IntN(2)))
				}
			}
			lines, err := parse("a", strings.Join(text, "\n"))
			if err != nil {
				t.Fatal(err)
			}
			manifest.Tasks, manifest.Retired = manifest.Match(lines, func(task Task) bool { return begunWith[task.UUID] != "" })
			seen := map[string]bool{}
			for i, task := range manifest.Tasks {
				asked := string(lines[i].Fields)
				was := begunWith[task.UUID]
				isRepeat := was == "" && slices.Contains(slices.Collect(maps.Values(begunWith)), asked)
				if seen[task.UUID] || seen[task.Name] || isRepeat || task.Changed != (was != "" && was != asked) {
					t.Fatalf("%+v is for %s, and was begun with %q, in\n%s", task, asked, was, strings.Join(text, "\n"))
				}
				seen[task.UUID] = true
				seen[task.Name] = true
				if was == "" && random.IntN(2) == 0 {
					begunWith[task.UUID] = asked
				}
			}
		}
	}
}

func TestALedgerPassesOverATornLineAndWaitsForAHalfWrittenOne(t *testing.T) {
	folder := Folder(t.TempDir())
	ledger := folder.Ledger()
	var seen []string
	for _, piece := range []string{"\n" + `{"uuid":"a"}`, "\n" + `{"uuid":"to`, "\n" + `{"uuid":`, `"b"}`, "\n" + `{"uuid":"c"}`} {
		file, err := os.OpenFile(folder.ledger(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(file, piece)
		file.Close()
		if err := ledger.ReadOn(func(e Entry) { seen = append(seen, e.UUID) }); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(seen, []string{"a", "b", "c"}) {
		t.Errorf("it saw %q", seen)
	}
}
