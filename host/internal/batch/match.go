package batch

import (
	"strconv"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/batch/taskfile"
)

// Task is what a batch remembers of a line.
type Task struct {
	Name string `json:"name"`
	// Numbered tells that the line has no name, so that this one is apx's.
	Numbered bool `json:"numbered,omitempty"`
	// Entrant is the runtime that it is for, in a comparison.
	Entrant string `json:"entrant,omitempty"`
	// Subject is the start of its prompt, with secrets blanked.
	Subject string `json:"subject,omitempty"`
	// After has the tasks that it needs, and Retries is how often it may be asked again.
	After   []string `json:"after,omitempty"`
	Retries int      `json:"retries,omitempty"`
	// UUID is that of its first run, so a second start of that starts nothing.
	UUID string `json:"uuid"`
	// Hash is of the line that it was started with. Changed tells that the file has another now.
	Hash    string `json:"hash"`
	Changed bool   `json:"changed,omitempty"`
}

// Renew makes it a task that has not begun, for the line as it is now.
func (t *Task) Renew(line taskfile.Line) {
	t.UUID = uuid.NewString()
	t.Hash = line.Hash()
	t.Changed = false
}

// Match returns a task for each line, and those that have begun but that no line is for any more.
//
// A line with a name is the task of that name. One without is the task with the same text, so that lines can be added and moved,
// or else the one that had its place, which it has changed.
func (m Manifest) Match(lines []taskfile.Line, hasBegun func(Task) bool) (tasks, retired []Task) {
	known := newIndex(m)
	found := make([]*Task, len(lines))
	for i, line := range lines {
		found[i] = known.takeSame(line)
	}
	names := newNamer(m, lines)
	for i, line := range lines {
		if found[i] == nil && line.Name == "" {
			found[i] = known.takeAt(i)
		}
		task := Task{Name: line.Name, Numbered: line.Name == "", Entrant: line.Entrant}
		if found[i] != nil {
			task = *found[i]
		}
		task.Changed = task.Hash != line.Hash()
		if found[i] == nil || task.Changed && !hasBegun(task) {
			task.Renew(line)
		}
		if task.Numbered && (task.Name == "" || names.isTyped(task.Name)) {
			task.Name = names.next()
		}
		tasks = append(tasks, task)
	}
	for _, task := range known.all {
		if !known.taken[task] && hasBegun(*task) {
			retired = append(retired, *task)
		}
	}
	return tasks, retired
}

// index gives out each of a manifest's tasks once.
type index struct {
	// all starts with the current tasks, in their places.
	all     []*Task
	current int
	byName  map[string]*Task
	byHash  map[string][]*Task
	taken   map[*Task]bool
}

func newIndex(m Manifest) *index {
	x := &index{current: len(m.Tasks), byName: map[string]*Task{}, byHash: map[string][]*Task{}, taken: map[*Task]bool{}}
	for _, list := range [][]Task{m.Tasks, m.Retired} {
		for i := range list {
			task := &list[i]
			x.all = append(x.all, task)
			if task.Numbered {
				x.byHash[task.Hash] = append(x.byHash[task.Hash], task)
			} else {
				x.byName[task.Name] = task
			}
		}
	}
	return x
}

func (x *index) takeSame(line taskfile.Line) *Task {
	task := x.byName[line.Name]
	if alike := x.byHash[line.Hash()]; line.Name == "" && len(alike) > 0 {
		task = alike[0]
		x.byHash[task.Hash] = alike[1:]
	}
	x.taken[task] = true
	return task
}

func (x *index) takeAt(place int) *Task {
	if place >= x.current || !x.all[place].Numbered || x.taken[x.all[place]] {
		return nil
	}
	x.taken[x.all[place]] = true
	return x.all[place]
}

// namer gives names that no task has or had.
type namer struct {
	typed, given map[string]bool
	last         int
}

func newNamer(m Manifest, lines []taskfile.Line) *namer {
	n := &namer{typed: map[string]bool{}, given: map[string]bool{}}
	for _, line := range lines {
		n.typed[line.Name] = true
	}
	for _, list := range [][]Task{m.Tasks, m.Retired} {
		for _, task := range list {
			n.given[task.Name] = true
		}
	}
	return n
}

func (n *namer) isTyped(name string) bool { return n.typed[name] }

func (n *namer) next() string {
	for {
		n.last++
		name := "task-" + strconv.Itoa(n.last)
		if !n.typed[name] && !n.given[name] {
			return name
		}
	}
}
