package mergequeue

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// world is a stack whose checks are functions of the items in it.
type world struct {
	stacked  []int
	conflict func(stacked []int, item int) bool
	fails    func(check string, stacked []int) bool
	excuses  bool
	runs     int
	passed   map[string]bool
}

func (w *world) Put(_ context.Context, item int) (bool, error) {
	if w.conflict != nil && w.conflict(w.stacked, item) {
		return false, nil
	}
	w.stacked = append(w.stacked, item)
	return true, nil
}

func (w *world) Cut(_ context.Context, height int) error {
	w.stacked = w.stacked[:height]
	return nil
}

func (w *world) Passes(_ context.Context, check string, height int, _ bool) (bool, error) {
	w.runs++
	if w.fails(check, w.stacked[:height]) {
		return false, nil
	}
	if w.passed == nil {
		w.passed = map[string]bool{}
	}
	w.passed[fmt.Sprint(check, w.stacked[:height])] = true
	return true, nil
}

func (w *world) Excuses(context.Context, int) (bool, error) { return w.excuses, nil }

func (w *world) causes(t *testing.T, items []Item, kept ...string) (causes []Cause) {
	t.Helper()
	verdicts, err := Run(t.Context(), w, items, kept)
	if err != nil {
		t.Fatal(err)
	}
	for _, verdict := range verdicts {
		causes = append(causes, verdict.Cause)
	}
	return causes
}

func TestWhoIsBlamed(t *testing.T) {
	has := slices.Contains[[]int]
	same := slices.Repeat([]Item{{Check: "a"}}, 3)
	calls := 0
	for name, test := range map[string]struct {
		world
		items []Item
		kept  []string
		want  []Cause
	}{
		"the later of a pair":   {world: world{fails: func(_ string, s []int) bool { return has(s, 0) && has(s, 2) }}, items: same, want: []Cause{0, 0, Breaks}},
		"nobody, on a red base": {world: world{fails: func(string, []int) bool { return true }}, items: append(same, Item{}), want: []Cause{RedBase, RedBase, RedBase, 0}},
		"nobody, if what has landed is red": {
			world: world{fails: func(check string, _ []int) bool { return check == "b" }}, items: same, kept: []string{"b"}, want: []Cause{RedBase, RedBase, RedBase},
		},
		"the one that breaks what has landed": {
			world: world{fails: func(check string, s []int) bool { return check == "b" && has(s, 1) }}, items: same, kept: []string{"b"}, want: []Cause{0, Breaks, 0},
		},
		"not the one that mends a red base": {world: world{fails: func(_ string, s []int) bool { return !has(s, 0) || has(s, 1) }}, items: same, want: []Cause{0, Breaks, 0}},
		"the one whose new test another breaks": {
			world: world{excuses: true, fails: func(check string, s []int) bool { return check == "b" && (has(s, 0) || !has(s, 1)) }},
			items: []Item{{Check: "a"}, {Check: "b"}}, want: []Cause{0, Breaks},
		},
		"not one that conflicts only with a culprit": {
			world: world{conflict: func(s []int, item int) bool { return item == 1 && has(s, 0) }, fails: func(_ string, s []int) bool { return has(s, 0) }},
			items: append(same, Item{Needs: []int{0}}), want: []Cause{Breaks, 0, 0, LacksNeed},
		},
		"nobody, once the machine fails everything": {
			world: world{fails: func(_ string, s []int) bool { calls++; return has(s, 1) || calls > 6 }}, items: same, want: []Cause{RedBase, Breaks, RedBase},
		},
	} {
		if got := test.causes(t, test.items, test.kept...); !slices.Equal(got, test.want) {
			t.Errorf("%s: %v, want %v", name, got, test.want)
		}
	}
}

func TestTwoCulpritsAmongAHundredCostAtMost24Checks(t *testing.T) {
	items := slices.Repeat([]Item{{Check: "a"}}, 100)
	green := world{fails: func(string, []int) bool { return false }}
	if green.causes(t, items); green.runs != 1 {
		t.Errorf("green items cost %d checks", green.runs)
	}
	for first := range 100 {
		for second := first + 1; second < 100; second++ {
			w := world{fails: func(_ string, s []int) bool { return slices.Contains(s, first) || slices.Contains(s, second) }}
			if causes := w.causes(t, items); w.runs > 24 || len(w.stacked) != 98 || causes[first] != Breaks || causes[second] != Breaks {
				t.Fatalf("culprits %d and %d: %d checks, %d items", first, second, w.runs, len(w.stacked))
			}
		}
	}
}

func TestWhatIsLeftHasPassedEveryCheck(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		items := make([]Item, 1+random.IntN(20))
		enemy, rival := map[int]int{}, map[int]int{}
		for i := range items {
			items[i].Check = []string{"", "a", "a", "b"}[random.IntN(4)]
			if i > 0 && random.IntN(4) == 0 {
				items[i].Needs = []int{random.IntN(i)}
			}
			enemy[i], rival[i] = random.IntN(100), random.IntN(100)
		}
		// A check fails by chance at most once on the same files.
		hasFlaked := map[string]bool{}
		isBroken := func(check string, s []int) bool {
			return slices.ContainsFunc(s, func(i int) bool { return slices.Contains(s, enemy[i]) && (check == "a" || i%2 == 0) })
		}
		w := world{
			conflict: func(s []int, item int) bool { return slices.Contains(s, rival[item]) },
			fails: func(check string, s []int) bool {
				key := fmt.Sprint(check, s)
				flakes := !hasFlaked[key] && random.IntN(5) == 0
				hasFlaked[key] = hasFlaked[key] || flakes
				return flakes || isBroken(check, s)
			},
		}
		for i, cause := range w.causes(t, items) {
			isIn := slices.Contains(w.stacked, i)
			lacksNeed := len(items[i].Needs) > 0 && !slices.Contains(w.stacked, items[i].Needs[0])
			switch {
			case isIn != (cause == 0), isIn && lacksNeed, cause == LacksNeed && !lacksNeed, cause == RedBase:
				t.Fatalf("seed %d: item %d has the cause %d, and the stack is %v", seed, i, cause, w.stacked)
			case isIn && items[i].Check != "" && !w.passed[fmt.Sprint(items[i].Check, w.stacked)]:
				t.Fatalf("seed %d: the check of %d has not passed on %v", seed, i, w.stacked)
			case cause == Breaks && !isBroken("a", upTo(len(items))):
				t.Fatalf("seed %d: item %d is blamed for a failure by chance", seed, i)
			}
		}
	}
}

func upTo(count int) (all []int) {
	for i := range count {
		all = append(all, i)
	}
	return all
}
