package batch

import "container/heap"

// backlog has the tasks that a runner has yet to take up, and tells which is next. It does no I/O.
type backlog struct {
	tasks []*orderedTask
	// ready has the places of the tasks that wait for nothing, and urgent some more, which go first.
	ready  places
	urgent []orderedTask
	// lacks counts the needs of each task that are not met, and waiters has the places of the tasks that wait for each name.
	lacks   []int
	waiters map[string][]int
}

func newBacklog(tasks []orderedTask) *backlog {
	b := &backlog{tasks: make([]*orderedTask, 0, len(tasks)), waiters: map[string][]int{}}
	for i := range tasks {
		if task := &tasks[i]; task.HasBegun { // It has the files that it needs.
			b.add(task, nil)
		} else {
			b.add(task, task.After)
		}
	}
	return b
}

// add puts a task last, to wait for some others.
func (b *backlog) add(task *orderedTask, needs []string) {
	place := len(b.tasks)
	b.tasks, b.lacks = append(b.tasks, task), append(b.lacks, len(needs))
	for _, name := range needs {
		b.waiters[name] = append(b.waiters[name], place)
	}
	if len(needs) == 0 {
		heap.Push(&b.ready, place)
	}
}

// peek returns the task that is next, if any is ready.
func (b *backlog) peek() (next orderedTask, isReady bool) {
	switch {
	case len(b.urgent) > 0:
		return b.urgent[0], true
	case len(b.ready) > 0:
		return *b.tasks[b.ready[0]], true
	}
	return orderedTask{}, false
}

// drop takes that one off.
func (b *backlog) drop() {
	if len(b.urgent) > 0 {
		b.urgent = b.urgent[1:]
	} else {
		b.ready.takeFirst()
	}
}

// meet lets the tasks go on that have waited only for this one.
func (b *backlog) meet(name string) {
	for _, place := range b.waiters[name] {
		if b.lacks[place]--; b.lacks[place] == 0 {
			heap.Push(&b.ready, place)
		}
	}
	delete(b.waiters, name)
}
