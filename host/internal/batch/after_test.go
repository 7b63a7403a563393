package batch

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAfterIsReadAsPeopleTypeIt(t *testing.T) {
	for typed, want := range map[string]Names{`"a"`: {"a"}, `["a", 12, " a ", ""]`: {"a", "12"}, `7`: {"7"}, `[]`: nil} {
		var got Names
		if err := json.Unmarshal([]byte(typed), &got); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: %q, %v", typed, got, err)
		}
	}
	for _, typed := range []string{`true`, `{"a": 1}`, `[["a"]]`} {
		if json.Unmarshal([]byte(typed), new(Names)) == nil {
			t.Errorf("%s is taken", typed)
		}
	}
}

func TestTasksAreSortedOrHaveACycle(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		needs := make([][]int, 1+random.IntN(10))
		for range random.IntN(len(needs) + 1) {
			place := random.IntN(len(needs))
			needs[place] = append(needs[place], random.IntN(len(needs)))
		}
		sorted, cycle := sortByNeeds(needs), cycleIn(needs)
		if (len(sorted) == len(needs)) == (len(cycle) > 0) {
			t.Fatalf("%v is sorted as %v, with the cycle %v", needs, sorted, cycle)
		}
		for i, place := range cycle {
			if !slices.Contains(needs[place], cycle[(i+1)%len(cycle)]) {
				t.Fatalf("%v is no cycle of %v", cycle, needs)
			}
		}
		// Each is the first in the file of those whose needs have gone before.
		for i, place := range sorted {
			first := -1
			for other, own := range slices.Backward(needs) {
				lacks := slices.ContainsFunc(own, func(need int) bool { return !slices.Contains(sorted[:i], need) })
				if !lacks && !slices.Contains(sorted[:i], other) {
					first = other
				}
			}
			if place != first {
				t.Fatalf("%v is sorted as %v", needs, sorted)
			}
		}
	}
}
