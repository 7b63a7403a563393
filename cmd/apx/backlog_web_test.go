package main

import "testing"

func TestThePageShowsWhatTasksWaitForAndWhatHasLanded(t *testing.T) {
	v := newVisitor(t)
	v.write("night.jsonl", `{"name": "left", "prompt": "touch left"}
{"name": "right", "prompt": "touch right"}
{"name": "bad", "prompt": "exit 1"}
{"name": "last", "prompt": "true", "after": "bad"}
`)
	v.commitAll()
	_ = v.command("batch", "run", "night.jsonl", "--runtime", "script", "--check", notBoth).Run() // One of its tasks fails.
	v.open("/batches/night?project=1")
	v.sees("After: bad", "it needs bad, which has not passed")

	v.apx("batch", "accept", "night", "left")
	v.apx("batch", "reject", "night", "bad")
	_ = v.command("batch", "land", "night", "--branch", "morning").Run() // One of its tasks is left out.
	v.sees("accepted", "rejected", "landed", "morning", "Left out: it passes alone")
}

func TestThePageShowsThatABatchIsPaused(t *testing.T) {
	v := newVisitor(t)
	v.write("night.txt", "touch ~/began; until test -e ~/go; do sleep 0.05; done\n")
	v.apx("batch", "run", "night.txt", "--runtime", "script", "--background")
	v.await("its task", func() bool { return v.has("began") })
	// The scripts test what makes a runner write this file.
	const paused = ".apx/projects/shop/batches/night/paused"
	v.write(paused, "the disk is full")
	v.open("/batches")
	v.sees("paused")
	v.press("night")
	v.sees("It is paused: the disk is full")
	v.write(paused, "")
	v.write("go", "")
	v.sees("1 done")
	v.lacks("paused")
}
