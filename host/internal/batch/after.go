package batch

// Which tasks need which. Nothing here reads a file.

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/batch/taskfile"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// Names are those of some tasks. In JSON they are one name or a list, and a name may be a number.
type Names []string

// UnmarshalJSON writes each name as a task's own is kept.
func (n *Names) UnmarshalJSON(data []byte) error {
	var list []json.RawMessage
	if json.Unmarshal(data, &list) != nil {
		list = []json.RawMessage{data}
	}
	*n = nil
	seen := map[string]bool{"": true}
	for _, typed := range list {
		var name string
		var digits json.Number
		if json.Unmarshal(typed, &name) != nil && json.Unmarshal(typed, &digits) != nil {
			return errors.New(`"after" must hold the names of other tasks, as in ["schema", "api"]`)
		}
		if name = plain.Line(name+digits.String(), len(typed)); !seen[name] {
			seen[name], *n = true, append(*n, name)
		}
	}
	return nil
}

// afterOf returns the tasks that a line needs. Resolving the line reports a key that cannot be read.
func afterOf(line taskfile.Line) Names {
	var keys struct {
		After Names `json:"after"`
	}
	_ = json.Unmarshal(line.Fields, &keys)
	return keys.After
}

// checkAfter adds the unknown names and the cycles of some lines to problems.
func checkAfter(lines []taskfile.Line, problems *taskfile.Problems) {
	places := map[string]int{}
	var names []string
	for i, line := range lines {
		if line.Name != "" {
			places[line.Name], names = i, append(names, line.Name)
		}
	}
	needs := make([][]int, len(lines))
	for i, line := range lines {
		for _, name := range afterOf(line) {
			if place, isKnown := places[name]; isKnown {
				needs[i] = append(needs[i], place)
			} else if !problems.Enough() {
				problems.Add(line.Number, fmt.Errorf(`"after" names %q, and no task has that "name" (names: %s)`, name, plain.Line(fault.Choices(names), 300)))
			}
		}
	}
	if cycle := cycleIn(needs); len(cycle) > 0 {
		var chain []string
		for _, place := range append(cycle, cycle[0]) {
			chain = append(chain, lines[place].Name)
		}
		problems.Add(lines[cycle[0]].Number, fmt.Errorf(`these tasks wait for each other: %s; take one of them out of an "after"`, plain.Line(strings.Join(chain, " after "), 500)))
	}
}

// cycleIn returns the places of some tasks that each need the next, and the last the first. It is empty if there are none.
func cycleIn(needs [][]int) []int {
	isSorted := make([]bool, len(needs))
	for _, place := range sortByNeeds(needs) {
		isSorted[place] = true
	}
	// Each task that could not be sorted needs another such, so following those has to come round.
	var path []int
	steps := map[int]int{}
	for place := slices.Index(isSorted, false); place >= 0; {
		if step, wasHere := steps[place]; wasHere {
			return path[step:]
		}
		steps[place], path = len(path), append(path, place)
		place = needs[place][slices.IndexFunc(needs[place], func(need int) bool { return !isSorted[need] })]
	}
	return nil
}

// sortByNeeds returns the places of some tasks, each after those that it needs and otherwise in order. It leaves out those that a cycle holds up.
func sortByNeeds(needs [][]int) (sorted []int) {
	lacks, neededBy := make([]int, len(needs)), make([][]int, len(needs))
	ready := &places{}
	for place, own := range needs {
		for _, need := range own {
			neededBy[need] = append(neededBy[need], place)
		}
		if lacks[place] = len(own); len(own) == 0 {
			heap.Push(ready, place)
		}
	}
	for ready.Len() > 0 {
		next := ready.takeFirst()
		sorted = append(sorted, next)
		for _, place := range neededBy[next] {
			if lacks[place]--; lacks[place] == 0 {
				heap.Push(ready, place)
			}
		}
	}
	return sorted
}

// inMergeOrder returns some tasks, each after those among them that it needs. One that has been sent back builds on what had landed by then,
// and so comes after the others. It sorts its argument.
func inMergeOrder(tasks []TaskStatus) (ordered []TaskStatus) {
	slices.SortStableFunc(tasks, func(a, b TaskStatus) int { return cmp.Compare(a.landing.Return.At, b.landing.Return.At) })
	places := map[string]int{}
	for i, task := range tasks {
		places[task.Name] = i
	}
	needs := make([][]int, len(tasks))
	for i, task := range tasks {
		for _, name := range task.After {
			if place, isAmong := places[name]; isAmong {
				needs[i] = append(needs[i], place)
			}
		}
	}
	for _, place := range sortByNeeds(needs) {
		ordered = append(ordered, tasks[place])
	}
	return ordered
}

// places is a heap of places in a list.
type places []int

func (p *places) Len() int           { return len(*p) }
func (p *places) Less(i, j int) bool { return (*p)[i] < (*p)[j] }
func (p *places) Swap(i, j int)      { (*p)[i], (*p)[j] = (*p)[j], (*p)[i] }
func (p *places) Push(place any)     { *p = append(*p, place.(int)) }

func (p *places) Pop() any {
	last := (*p)[len(*p)-1]
	*p = (*p)[:len(*p)-1]
	return last
}

func (p *places) takeFirst() int { return heap.Pop(p).(int) }
