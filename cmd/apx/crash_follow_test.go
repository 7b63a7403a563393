package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

var followRounds = flag.Int("follow-rounds", 6, "how many rounds the test of following a pull request takes through its kills")

// throughKills repeats a command until it has ended by itself. Each time, it kills apx, apx-forge or both, at a random moment that tends to come later.
func (m *maintainer) throughKills(random *rand.Rand, span time.Duration, args ...string) (kills int) {
	for ; ; kills++ {
		cmd, _, _ := m.start(args...)
		ended := make(chan error, 1)
		go func() { ended <- cmd.Wait() }()
		select {
		case <-ended:
			return kills
		case <-time.After(time.Duration(random.Int64N(int64(span) * int64(4+kills) / 12))):
		}
		victims := childrenOf(cmd.Process.Pid, "apx-forge")
		switch choice := random.IntN(3); {
		case choice == 0 || len(victims) == 0:
			victims = []int{cmd.Process.Pid}
		case choice == 1:
			victims = append(victims, cmd.Process.Pid)
		}
		for _, pid := range victims {
			if process, err := os.FindProcess(pid); err == nil {
				_ = process.Signal(syscall.SIGKILL) // It may just have ended.
			}
		}
		<-ended
	}
}

func TestKillingAFollowerDoublesNothing(t *testing.T) {
	m, _ := onGitHub(t)
	random := rand.New(rand.NewPCG(*seed, 0))
	began := time.Now()
	m.apx("run", "--issue", fmt.Sprint(m.AddIssue(forgetest.Owner, "Add", "<<echo start >done>>")), shopCheck)
	span := time.Since(began)
	kills := m.throughKills(random, span, "pr", "open", "last")
	pull, want, comments := m.onlyPull(), []string{"start"}, 0
	follow := []string{"pr", "follow", "last", "--rounds", "100"}

	for round := range *followRounds {
		if random.IntN(2) == 0 {
			want = append(want, fmt.Sprint("colleague", round))
			m.colleaguePushes(pull.Branch, "echo "+want[len(want)-1]+" >>done")
		}
		want = append(want, fmt.Sprint("round", round))
		if script := "<<echo " + want[len(want)-1] + " >>done>>"; round%2 == 0 {
			m.SetStatus(m.onlyPull().Head, "ci", "failure", script)
		} else {
			m.Comment(forgetest.Colleague, pull.Number, script)
			comments += 2
		}
		kills += m.throughKills(random, 2*span, append(slices.Clone(follow), "--once")...)
		if got := strings.Fields(m.onRemote(pull.Branch, "cat done")); !slices.Equal(got, want) {
			t.Fatalf("after round %d, the branch has %q, want %q\n%s", round, got, want, m.exits(0, "pr", "list"))
		}
	}
	pull = m.onlyPull()
	m.SetStatus(pull.Head, "ci", "success", "")
	m.expect(m.exits(0, follow...), ` green: `)
	m.expect(m.onRemote(pull.Branch, "git rev-list --count origin/main..HEAD"), fmt.Sprintf(`^%d$`, len(want)))
	m.expect(pull.Description, pull.Head)
	if turns, said := len(m.sessions()), len(m.CommentsOf(pull.Number)); turns != 1+*followRounds || said != comments || kills == 0 {
		t.Errorf("after %d kills there are %d turns and %d comments, want %d and %d", kills, turns, said, 1+*followRounds, comments)
	}
	t.Logf("%d kills", kills)
}
