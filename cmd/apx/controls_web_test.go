package main

import "testing"

func TestThePageKeepsCancelAndRetryApart(t *testing.T) {
	v := newVisitor(t)
	v.background("--runtime", "script", "--name", "A name that is long enough to fill a line", "sleep 300")
	// They share no column, so that no scrolling brings one to where the other was.
	edges := func(label, side string) (at []int) {
		for _, width := range []int{360, 800, 1400} {
			v.page.MustSetViewport(width, 860, 1, false)
			at = append(at, v.page.MustElementR("button", "^"+label+"$").MustEval(`side => this.getBoundingClientRect()[side]`, side).Int())
		}
		return at
	}
	cancel := edges("Cancel run", "left")
	v.press("Cancel run")
	for i, retry := range edges("Retry", "right") {
		if retry >= cancel[i] {
			t.Errorf("Retry ends at %d, and Cancel run began at %d", retry, cancel[i])
		}
	}
}
