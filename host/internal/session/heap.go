package session

import (
	"cmp"
	"container/heap"
	"time"
)

// byStart is a heap of records with the latest start on top.
type byStart []*Record

func (h *byStart) add(r Record) { heap.Push(h, &r) }
func (h *byStart) take() Record { return *heap.Pop(h).(*Record) }

func (h byStart) newerThan(t time.Time) bool { return len(h) > 0 && h[0].Started.After(t) }

func (h byStart) Len() int      { return len(h) }
func (h byStart) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *byStart) Push(r any)   { *h = append(*h, r.(*Record)) }

// Less breaks ties as the Node APX numbers its records, where 100 follows 99.
func (h byStart) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(a.Started.Compare(b.Started), len(a.ID)-len(b.ID), cmp.Compare(a.Path, b.Path)) > 0
}

func (h *byStart) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
