package batch

// The log of what has landed. The branch is the truth: a landing goes by its commits' trailers, and brings this log up to them.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/service"
)

// landed is a line of that log, with all that is known of one task.
type landed struct {
	UUID   string `json:"uuid"`
	Branch string `json:"branch"`
	// Session is the attempt that the rest is about.
	Session string `json:"session"`
	// Commit is empty for a task that has nothing to land, and for one that LeftOut gives a reason for.
	Commit  string `json:"commit,omitempty"`
	LeftOut string `json:"left_out,omitempty"`
	marks
	// Last is the last time that it got a commit, whatever has become of it since.
	Last lastCommit `json:"last,omitzero"`
	// Return is the last time that it was sent back. That has been cut short if its session is still the task's latest.
	Return taskReturn `json:"return,omitzero"`
}

// marks are what the code goes by of a refusal, whose reason is only for people.
type marks struct {
	// HasLog tells that the session's log is about it. Without that, any log is of an earlier landing.
	HasLog bool `json:"has_log,omitempty"`
	// LacksRetry tells that the task would have gone back if it had had a retry left.
	LacksRetry bool `json:"lacks_retry,omitempty"`
}

// lastCommit is enough to find a task on the branch and to keep its check passing, also once its session is gone.
type lastCommit struct {
	Session  string `json:"session"`
	Checkout string `json:"checkout"`
	// Since is the commit that the task started from, and Started when it did, in seconds since 1970.
	Since   string              `json:"since"`
	Started int64               `json:"started"`
	Check   service.StoredCheck `json:"check"`
}

// earliestIn returns that of the task in a checkout which started first, if any has had a commit. The caller has the view's lock.
func (v *view) earliestIn(checkout string) (earliest lastCommit) {
	for _, line := range v.landings {
		if line.Last.Checkout == checkout && (earliest.Session == "" || line.Last.Started < earliest.Started) {
			earliest = line.Last
		}
	}
	return earliest
}

// followBranch forgets the landings that the branch no longer has. If that is gone, it may have been merged, so any other counts.
// What git cannot be asked about stays as the log has it.
func (v *view) followBranch(ctx context.Context) {
	v.mu.Lock()
	defer v.mu.Unlock()
	found := map[string]map[string]string{}
	for uuid, line := range v.landings {
		checkout := line.Last.Checkout
		if line.Commit == "" || line.Branch != v.manifest.Branch {
			continue
		}
		if _, isRead := found[checkout]; !isRead {
			user := git.Repo{Dir: checkout}
			tip, err := v.tipIn(ctx, user)
			tips := []string{tip}
			if tip == "" {
				tips = []string{"HEAD", "--branches", "--remotes"}
			}
			if found[checkout] = nil; err == nil {
				found[checkout], _ = landedOn(ctx, user, tips, v.earliestIn(checkout).Since)
			}
		}
		if found[checkout] != nil {
			if line.Commit = found[checkout][line.Last.Session]; line.Commit == "" {
				line.Session = ""
			}
			v.landings[uuid] = line
		}
	}
}

// hasSandboxedCommit tells whether a task that had the sandbox has landed.
func (v *view) hasSandboxedCommit() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(v.landings)), func(line landed) bool { return line.Last.Check.Sandbox })
}

func (v *view) landingOf(uuid string) landed {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.landings[uuid]
}

// checksID marks the processes of a landing's checks.
func (f Folder) checksID() string { return markOf(string(f)) }

// markOf has the form of a run's id.
func markOf(path string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(path))) }

func (f Folder) landings() string { return f.path("landed.jsonl") }

// landingFile is for the output of a check that a session's change has broken, or for that change as it was before it was sent back.
func (f Folder) landingFile(session, extension string) string {
	return filepath.Join(f.path("landing"), session+extension)
}

// A landing and an apply check other files, so each has its own log of a session.
const (
	landingLog = ".log"
	applyLog   = ".apply.log"
)

func (f Folder) makeLandingFolder() error { return os.MkdirAll(f.path("landing"), files.PrivateDir) }

const (
	activityFile = "activity"
	notesFile    = "notes"
)

// noteForUser keeps what a landing has to tell the user, if it can.
func (f Folder) noteForUser(text string) {
	_ = files.AppendLine(f.path(notesFile), plain.Line(text, 1000))
}

// notes returns each of those once.
func (f Folder) notes() []string {
	text, _ := files.Read(f.path(notesFile)) // As a rule there are none.
	return slices.Compact(slices.Sorted(strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' })))
}

// noteActivity says what a landing is doing, if it can.
func (f Folder) noteActivity(text string) { _ = files.Swap(f.path(activityFile), []byte(text)) }

// Activity is what the batch's runner last said of a landing that is under way, or "".
func (b Batch) Activity() string {
	text, _ := files.Read(b.folder.path(activityFile)) // As a rule there is none.
	return string(text)
}
