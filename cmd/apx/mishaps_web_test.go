package main

import (
	"strconv"
	"testing"
)

func TestThePageKeepsUpWithASessionThroughARestart(t *testing.T) {
	v := newVisitor(t)
	port, err := strconv.Atoi(v.url[len("http://127.0.0.1:"):])
	v.check(err)
	v.configure(object{"port": port})
	v.background("--runtime", "script", "sleep 300")
	v.sees("Cancel run")
	v.apx("daemon", "stop")
	v.sees("The daemon does not answer")
	v.apx("daemon", "start")
	v.lacks("The daemon does not answer")

	// Retry takes the place of Cancel run, and so gets the second half of a double click.
	v.press("Cancel run")
	label := v.page.MustElementR("button", "^Retry$").MustEval(`() => { this.dispatchEvent(new MouseEvent("click", {detail: 2})); return this.textContent }`).Str()
	if label != "Retry" {
		t.Errorf("a double click on Cancel run started a retry: %q", label)
	}
}
