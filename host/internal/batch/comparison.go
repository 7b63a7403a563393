package batch

// A batch that runs each line on several runtimes, several times, to tell how each does.

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch/taskfile"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// Comparison says what a batch compares.
type Comparison struct {
	Runtimes []string `json:"runtimes"`
	// Repeat is how often each of them gets each line.
	Repeat int `json:"repeat"`
}

// keysOfOneRuntime are those of a line that would make it differ between the runtimes, or let their runs meet.
var keysOfOneRuntime = []string{"runtime", "model", "runtime_arg", "worktree"}

func (c Comparison) check(lines int) error {
	switch sorted := slices.Sorted(slices.Values(c.Runtimes)); {
	case len(c.Runtimes) == 0:
		return fault.Usage.Errorf("name the runtimes to try the tasks on, as --runtime A,B")
	case len(slices.Compact(sorted)) < len(c.Runtimes):
		return fault.Usage.Errorf("a runtime is named twice; use --repeat for more runs, or a variant in runtimes.toml for other settings")
	case c.Repeat < 1:
		return fault.Usage.Errorf("--repeat must be 1 or more")
	case c.Repeat > taskfile.MaxTasks/(max(1, lines)*len(c.Runtimes)):
		return fault.Usage.Errorf("that would be more than %d runs, which is the limit; lower --repeat", taskfile.MaxTasks)
	}
	return nil
}

// expand returns a line for each run, and the keys that it has left out. The runtimes take turns, so that a comparison
// that is stopped early has been fair to them.
func (c Comparison) expand(lines []taskfile.Line) (runs []taskfile.Line, leftOut []string, err error) {
	if err := c.check(len(lines)); err != nil {
		return nil, nil, err
	}
	for round := 1; round <= c.Repeat; round++ {
		alike := map[string]int{}
		for _, line := range lines {
			var fields files.Object
			if err := json.Unmarshal(line.Fields, &fields); err != nil {
				return nil, nil, err
			}
			for _, key := range keysOfOneRuntime {
				if fields[key] != nil && !slices.Contains(leftOut, key) {
					leftOut = append(leftOut, key)
				}
				delete(fields, key)
			}
			// A line with no name is known by its text, so that others can be added before it.
			name := cmp.Or(line.Name, "task-"+line.Hash()[:6])
			if alike[name]++; alike[name] > 1 {
				name = fmt.Sprintf("%s-%d", name, alike[name])
			}
			for _, runtime := range c.Runtimes {
				one := taskfile.Line{Number: line.Number, Name: runName(name, runtime, round), Entrant: runtime}
				fields["runtime"], _ = json.Marshal(runtime) // A string always can be.
				fields["worktree"] = json.RawMessage("true")
				if after := afterOf(line); len(after) > 0 {
					for i, need := range after {
						after[i] = runName(need, runtime, round)
					}
					fields["after"], _ = json.Marshal(after)
				}
				if one.Fields, err = json.Marshal(fields); err != nil {
					return nil, nil, err
				}
				runs = append(runs, one)
			}
		}
	}
	return runs, leftOut, nil
}

// conditionsOf has the flags and settings of a run, so that one which was made under others is made again.
func conditionsOf(spec run.Spec, settings home.Settings, plugin string) string {
	spec.NeedsCost = false
	conditions, _ := json.Marshal([]any{spec.Job, spec.Agent, spec.Origin, settings.Runtimes[spec.Runtime], plugin}) // It is plain data.
	return fmt.Sprintf("%.12x", sha256.Sum256(conditions))
}

func (p *Plan) pluginOf(ctx context.Context, spec run.Spec) (path string, err error) {
	catalog, err := p.Batch.service.Catalog(spec.Project.Root, spec.DirProject)
	if err != nil {
		return "", err
	}
	runtime, err := catalog.Resolve(ctx, spec.Runtime)
	if err != nil {
		return "", err
	}
	return runtime.Binary.Path, nil
}

func runName(task, runtime string, round int) string {
	return fmt.Sprintf("%s@%s#%d", task, runtime, round)
}

// Score is how one runtime has done in a comparison.
type Score struct {
	Runtime string `json:"runtime"`
	// Passed counts the runs that are passed, or done where there is no check. One that has changed nothing is not among them.
	Passed int `json:"passed"`
	Total  int `json:"total"`
	// Others counts the rest by outcome, or by state if they have not ended.
	Others map[string]int `json:"other_outcomes"`
	// MedianSeconds is of the runs that have ended, and leaves out their waits.
	MedianSeconds *float64 `json:"median_seconds"`
	// CostUSD is that of all its runs, but for those that WithoutCost counts. CostPerPassUSD shares it among those that have passed.
	CostUSD        *float64 `json:"cost_usd"`
	CostPerPassUSD *float64 `json:"cost_per_pass_usd"`
	CostComputed   bool     `json:"cost_computed"`
	WithoutCost    int      `json:"runs_without_cost"`
	// Denied counts the runs that were denied each action.
	Denied map[string]int `json:"denied"`
}

// Scores has one for each runtime of a comparison, in their order.
func (s Status) Scores() []Score {
	var scores []Score
	for _, runtime := range s.Comparison.Runtimes {
		scores = append(scores, scoreOf(runtime, slices.DeleteFunc(slices.Clone(s.Tasks), func(t TaskStatus) bool { return t.Entrant != runtime })))
	}
	return scores
}

func scoreOf(runtime string, tasks []TaskStatus) Score {
	score := Score{Runtime: runtime, Total: len(tasks), Others: map[string]int{}, Denied: map[string]int{}}
	var spending Spending
	var seconds []float64
	for _, task := range tasks {
		spending.add(task.Standing)
		for _, action := range task.Denied {
			score.Denied[action]++
		}
		switch {
		case !task.State.HasEnded():
			score.Others[string(task.State)]++
			continue
		case task.Outcome == session.Passed || task.Outcome == session.Done:
			score.Passed++
		default:
			score.Others[string(task.Outcome)]++
		}
		if task.Seconds > 0 && (task.record == nil || !run.CallsForFallback(task.record.ErrorKind)) {
			seconds = append(seconds, task.Seconds)
		}
	}
	if slices.Sort(seconds); len(seconds) > 0 {
		score.MedianSeconds = new((seconds[(len(seconds)-1)/2] + seconds[len(seconds)/2]) / 2)
	}
	score.CostUSD, score.CostComputed, score.WithoutCost = spending.CostUSD, spending.CostComputed, spending.WithoutCost
	if score.CostUSD != nil && score.Passed > 0 {
		score.CostPerPassUSD = session.RoundCost(new(*score.CostUSD / float64(score.Passed)))
	}
	return score
}

// ByCount returns the keys of some counts, the most frequent first.
func ByCount(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

// refuseComparison is for what would mix the changes of a comparison's runs.
func (m Manifest) refuseComparison(name string) error {
	if m.Comparison == nil {
		return nil
	}
	return fault.Usage.Errorf("%s is a comparison, with several changes for each task; `apx batch status %[1]s` lists them, and `apx session apply ID` takes one", name)
}
