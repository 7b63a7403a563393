//go:build released

package released

import "testing"

func TestRecordsOpenWhole(t *testing.T) {
	forEachRelease(t, func(u *user) {
		completed := u.json(0, "run", "cody", "--runtime", "script", "--permission", "read-only",
			`printf '@user Tidy\n@tool shell make\nTidied.\n' >"$SCRIPT_TRANSCRIPT"
			echo @session n1; echo @tool edit cart.txt; echo @denied shell rm; echo @totals 100 20 0.5; echo 'Señor "cart"'; echo APC_RESULT: tidy`)
		followUp := u.json(0, "session", "send", "n1", "echo @session n1; echo @totals 150 30 0.75; echo More")
		handOff := u.json(0, "session", "send", "n1", "--runtime", "mirror", "Go on.")
		failed := u.json(1, "run", "--runtime", "script", "echo Trying; echo boom >&2; exit 3")
		fallback := u.json(0, "run", "--runtime", "gone,limited,mirror", "The task.")
		limited := u.json(0, "session", "get", u.text(fallback, "parent"))
		u.apx("memory", "cody", "--append", "Checkout uses webhooks")

		commands := []string{"session list --all", "usage --by agent", "project list", "agent list", "memory cody"}
		for _, record := range []object{completed, followUp, handOff, failed, fallback, limited} {
			id := u.text(record, "id")
			commands = append(commands, "session get "+id, "session logs "+id, "session resume --summary --no-model "+id)
		}
		commands = append(commands, "session get --full "+u.text(completed, "id"))
		u.upgradeKeeping(commands...)

		// The first id of a chain leads to its end.
		u.wantKeys(u.json(0, "session", "wait", u.text(limited, "parent")), fallback)
		u.wantKeys(u.json(1, "session", "wait", u.text(failed, "id")), failed)

		// The tokens are this run's own only if the plugin gets the totals that it stored under the release.
		next := u.json(0, "session", "send", u.text(followUp, "id"), `echo @totals 160 35 1; echo "$SCRIPT_SESSION"; cat "$SCRIPT_SYSTEM"`)
		u.wantKeys(next, object{"parent": followUp["id"], "relation": "follow_up", "agent": "cody", "permission": "read-only", "input_tokens": 10, "cost_usd": 0.25})
		u.wantText(u.text(next, "output"), "n1\n", "Keep diffs small.")

		u.apx("session", "prune", "--older-than", "1ms")
		u.wantText(u.apx("session", "list", "--all", "--json"), "[]")
	})
}
