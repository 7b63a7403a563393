package main

import "testing"

func TestThePageOffersARetryOnceTheBinaryIsRight(t *testing.T) {
	v := newVisitor(t)
	v.write(".apx/runtimes.toml", "[runtime.script]\nbinary = '/nowhere/sh'\n")
	_ = v.command("run", "--runtime", "script", "true").Run() // It fails.
	v.open("/sessions/" + v.sessions()[0].ID)
	v.sees("It cannot be retried")
	if v.page.MustHasR("button", "^Retry$") {
		t.Error("it offers a retry that would fail")
	}
	v.write(".apx/runtimes.toml", detectable)
	v.press("Retry")
	v.shows("done")
}
