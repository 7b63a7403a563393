package main

import "testing"

func TestThePageShowsAFailedCheckAndRetries(t *testing.T) {
	v := newVisitor(t)
	v.configureCheck()
	v.write("chores.txt", "Mend it.\n")
	v.apx("batch", "run", "chores.txt", "--runtime", "idle", "--check", "sh check.sh", "--background")
	v.sees("check failed", "Batch chores")
	v.press(v.sessions()[0].ID)
	v.sees("THE CHECK FAILED", "2 tests are red", "Batch\nchores")
	v.write("mended", "")
	v.press("Retry")
	v.sees("THE CHECK PASSED", "all are green", "retry on idle")
	if v.page.MustHasR("button", "^Retry$") {
		t.Error("it offers to retry a success")
	}
}

func TestThePageQueuesAMessageToARunningSession(t *testing.T) {
	v := newVisitor(t)
	v.start("echo @session n; " + waitsForGo)
	v.sees("Cancel run")
	v.submit("echo APC_RESULT: $SCRIPT_MODE")
	v.sees("waiting for slot")

	v.page.MustElement("textarea").MustInput("half a thought")
	v.write("go", "")
	v.sees("RESULT\n\nfollow_up")
	if draft := v.page.MustElement("textarea").MustText(); draft != "half a thought" {
		t.Errorf("the draft became %q", draft)
	}
}
