package session

import "testing"

func TestBlockedOf(t *testing.T) {
	for reply, want := range map[string]string{
		"I looked.\nAPC_BLOCKED: Which file?":                     "Which file?",
		"**APC_BLOCKED:** no key\r\n":                             "no key",
		"```\nAPC_BLOCKED: no key\n```":                           "no key",
		"APC_BLOCKED: no key\n\nAPC_RESULT: stopped":              "no key",
		"APC_RESULT: half done\nAPC_BLOCKED: Pick one:\n- a\n- b": "Pick one: - a - b",
		"APC_BLOCKED:\nWhich file?\nAPC_RESULT: stopped":          "Which file?",
		"APC_BLOCKED:":                                               "it gave no reason",
		"APC_BLOCKED: None.\nAPC_RESULT: done":                       "",
		"I need not say APC_BLOCKED: here.":                          "",
		"APC_BLOCKED: an example\nThat is the form.\nAPC_RESULT: ok": "",
	} {
		if got := BlockedOf(reply); got != want {
			t.Errorf("%q gives %q, want %q", reply, got, want)
		}
	}
}
