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

func (h byStart) Less(i, j int) bool { return NewestFirst(*h[i], *h[j]) < 0 }

// NewestFirst is the order of every list. It breaks ties as the Node APX numbers its records, where 100 follows 99.
func NewestFirst(a, b Record) int {
	return cmp.Or(b.Started.Compare(a.Started), len(b.ID)-len(a.ID), cmp.Compare(b.Path, a.Path))
}

func (h *byStart) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
