package recovery

// How long an attempt had worked, which its supervisor has not lived to say.

import (
	"cmp"
	"os"
	"time"

	"github.com/apx-runtimes/apx/host/internal/process"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// noteWorked comes before a recovery stops or writes anything. The figure is stored, so that a later recovery has the same.
func noteWorked(dir session.RunDir, r *session.Record, journal *session.Journal) {
	hasWorked := !journal.WorkBegan.IsZero() || journal.Phase != "" && journal.Phase != session.Queued && journal.Phase != session.Waiting
	if journal.Worked == 0 && hasWorked {
		began := cmp.Or(journal.WorkBegan, r.Started) // An earlier apx has noted no beginning.
		journal.Worked = max(time.Millisecond, lastWork(dir, *journal).Sub(began))
		_ = dir.SaveJournal(*journal) // Without it, the next recovery works it out again.
	}
	r.WorkSeconds = journal.WorkSeconds()
}

// lastWork is when the attempt last wrote anything. If it is still at work, it is now, but at most a timeout after that.
func lastWork(dir session.RunDir, journal session.Journal) time.Time {
	written := []string{dir.SupervisorLog(), dir.Events(), dir.SetupLog(), dir.CheckLog(), dir.BaseCheckLog()}
	if journal.End == "" { // Later output is from what the CLI has left running.
		written = append(written, dir.Stdout(), dir.Stderr())
	}
	var last time.Time
	for _, path := range written {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	if isAtWork(journal) {
		return last.Add(min(time.Since(last), journal.Timeout))
	}
	return last
}

func isAtWork(journal session.Journal) bool {
	var working process.ID
	if command := cmp.Or(journal.Check, journal.Setup); command != nil && !command.Ended {
		working = command.Process
	} else if journal.End == "" {
		working = journal.CLI
	}
	if working.PID == 0 {
		return false
	}
	alive, _ := working.Alive() // If that cannot be told, the files decide.
	return alive
}
