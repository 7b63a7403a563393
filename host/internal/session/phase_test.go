package session

import (
	"os"
	"testing"
)

func TestAJournalThatWasStoredWithoutAPhaseGetsOne(t *testing.T) {
	for entry, want := range map[string]Phase{
		`{"unstarted":true,"queued":true}`:      Queued,
		`{"unstarted":true,"finished":true}`:    Waiting,
		`{"unstarted":true,"setup":{}}`:         SettingUp,
		`{"setup":{"ended":true}}`:              Working,
		`{"end":"exit","check":{"ended":true}}`: Checking,
		`{"phase":"waiting"}`:                   Waiting,
	} {
		dir := RunDir(t.TempDir())
		if err := os.WriteFile(dir.journal(), []byte(entry+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if journal, err := dir.Journal(); err != nil || journal.Phase != want {
			t.Errorf("%s has the phase %q (%v), want %q", entry, journal.Phase, err, want)
		}
	}
}
