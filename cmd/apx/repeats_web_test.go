package main

import "testing"

func TestThePageFollowsUpOnceThoughTheAnswerIsLostAndTheRunMovesOn(t *testing.T) {
	v := newVisitor(t)
	v.apx("run", "--runtime", "script", "echo @session n")
	v.open("/sessions/" + v.sessions()[0].ID)
	v.sees("FOLLOW UP")
	v.loseNextAnswer("/continue")
	v.submit("echo APC_RESULT: $SCRIPT_MODE")
	v.sees("The daemon does not answer", "RESULT\n\nfollow_up")
	v.press("Send")
	v.sees("had been started already")
	if got := len(v.sessions()); got != 2 {
		t.Errorf("there are %d records, want 2", got)
	}
}

func TestThePageRetriesOnceAndThenDropsTheWarningOfARepeat(t *testing.T) {
	v := newVisitor(t)
	v.press("New run")
	v.sees("Permission")
	v.choose("runtime", "script")
	v.enter("prompt", "exit 3")
	v.loseNextAnswer("/runtime")
	v.press("Start run")
	v.sees("The daemon does not answer")
	v.press("Start run")
	v.sees("had been started already")
	v.shows("failed")

	v.loseNextAnswer("/retry")
	v.press("Retry")
	v.sees("The daemon does not answer", "retry on script")
	v.lacks("had been started already")
	v.shows("failed")
	v.press("Retry")
	v.sees("had been started already")
	if got := len(v.sessions()); got != 2 {
		t.Errorf("there are %d records, want 2", got)
	}
}
