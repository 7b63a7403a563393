package main

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

var gitRounds = flag.Int("git-rounds", 16, "how many random sessions the test of a run's own git work tries")

// history gives the user a branch of their own, another that has moved on, a stash, and uncommitted work of every kind.
// Each file has room for everyone's edits on lines of their own: 5 to 15 are the user's, 20 is upstream's, and from 30 on they are the run's.
const history = `git config --global user.name Test; git config --global user.email test@example.com
git init -q -b main shop; cd shop; for f in a b c; do seq 150 >$f; done; git add .; git commit -qm start
git checkout -qb upstream; sed -i 20s/.*/upstream/ a b; echo upstream >theirs; git add .; git commit -qm upstream
git checkout -qb feature main; sed -i 5s/.*/feature/ b; git commit -qam feature
sed -i 8s/.*/stashed/ c; git stash -q
echo staged >staged; git add staged; sed -i 10s/.*/uncommitted/ a; echo private >untracked`

const usersState = "cksum .git/index .git/HEAD .git/config; git for-each-ref; git stash list; git worktree list; git count-objects"

// gitWork is what a model may do with git. Each step leaves no conflict behind, and N is a number that is new each time.
var gitWork = []string{
	"git add -A; git commit -qm N",
	"git commit -qam N",
	"git add -A; git commit -q --amend -m N",
	"git checkout -qb new-N",
	"git checkout -qb new-N main",
	"git checkout -q upstream",
	"git checkout -q -",
	"git add -A; git commit -qm N; git rebase -q upstream || git rebase --abort",
	"git add -A; git commit -qm N; git merge -q --no-edit upstream || git merge --abort",
	"git stash -q; git stash pop -q",
	"git stash -qu",
	"git stash clear",
	"git branch -qD feature",
	"git gc -q --prune=now",
	"git reset -q --hard",
	"git reset -q --hard main",
	"git reset -q --soft main",
	"git reset -q HEAD~",
}

// randomTurn returns a script of git work and edits. next numbers the edits of a whole session.
func randomTurn(random *rand.Rand, next *int) string {
	var steps []string
	for range 3 + random.IntN(6) {
		*next++
		switch random.IntN(4) {
		case 0:
			steps = append(steps, fmt.Sprintf("sed -i %ds/.*/run-%d/ %c", 27+3**next, *next, 'a'+random.IntN(3)))
		case 1:
			steps = append(steps, fmt.Sprintf("echo run-%d >made-%[1]d", *next))
		default:
			steps = append(steps, strings.ReplaceAll(gitWork[random.IntN(len(gitWork))], "N", fmt.Sprint(*next)))
		}
	}
	return strings.Join(steps, "\n")
}

var runsLine = regexp.MustCompile(`(?m)^run-\d+$`)

// withRunsEdits returns the user's files with each line that the run has written in its own, and those lines.
func withRunsEdits(users, runs map[string]string) (merged map[string]string, written []string) {
	merged = maps.Clone(users)
	for path, content := range runs {
		if strings.HasPrefix(path, "made-") {
			merged[path] = content
		}
		for i, line := range strings.Split(content, "\n") {
			if line = strings.TrimPrefix(line, "-rw-r--r-- "); !runsLine.MatchString(line) {
				continue
			}
			if written = append(written, "+"+line); i > 0 {
				lines := strings.Split(merged[path], "\n")
				lines[i] = line
				merged[path] = strings.Join(lines, "\n")
			}
		}
	}
	return merged, written
}

func TestWhateverARunDoesWithGitItsChangeIsItsOwnEdits(t *testing.T) {
	t.Parallel()
	var refused atomic.Int64
	t.Cleanup(func() {
		if t.Logf("refused: %d of %d", refused.Load(), *gitRounds); int(refused.Load()) > *gitRounds/4 {
			t.Error("too many changes were refused")
		}
	})
	for round := range *gitRounds {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			t.Parallel()
			if !newUser(t).tryRandomSession(rand.New(rand.NewPCG(*seed, uint64(round)))) {
				refused.Add(1)
			}
		})
	}
}

// tryRandomSession is false if apx could not tell the run's own work, which only a reset excuses.
func (u *user) tryRandomSession(random *rand.Rand) bool {
	u.shell(".", "umask 022; "+history)
	u.dir = u.path("shop")
	start := []string{"run", "--runtime", "script", "--worktree"}
	var id, story string
	edits := 0
	for turn := range 2 {
		before := u.shell("shop", usersState)
		work := randomTurn(random, &edits) + "\ntouch ~/paused; until rm ~/go 2>/dev/null; do sleep 0.01; done\n" + randomTurn(random, &edits)
		story += work + "\n"
		id = strings.TrimSpace(u.apx(append(start, "--background", "umask 022; exec 2>/dev/null; {\n"+work+"\n} >/dev/null; echo @session n")...))
		u.await("the run to pause", func() bool { return u.has("paused") })
		if now := u.shell("shop", usersState); now != before {
			u.Fatalf("after\n%s\nthe user's repository was\n%s\nand is\n%s", story, before, now)
		}
		u.shell("shop", fmt.Sprintf("rm ~/paused; sed -i %ds/.*/user/ %c; ", 13+2*turn, 'a'+random.IntN(3))+
			[]string{"true", "git commit -qam user", "git add -A; git commit -qm user; git gc -q --prune=now"}[random.IntN(3)])
		before, files := u.shell("shop", usersState), u.filesIn("shop")
		u.write("go", "")
		u.apx("session", "wait", id)
		if now := u.shell("shop", usersState); now != before {
			u.Fatalf("after\n%s\nthe user's repository was\n%s\nand is\n%s", story, before, now)
		}
		u.expectFiles("after\n"+story, files)
		start = []string{"session", "send", id}
	}

	before, files := u.shell("shop", usersState), u.filesIn("shop")
	folder := strings.TrimPrefix(strings.TrimSpace(u.apx("session", "path", id)), u.home+"/")
	want, written := withRunsEdits(files, u.filesIn(folder))
	patch := u.apx("session", "diff", id)
	said, err := u.command("session", "apply", id).CombinedOutput()
	if now := u.shell("shop", usersState); now != before {
		u.Fatalf("the apply has changed the user's repository from\n%s\nto\n%s", before, now)
	}
	if err != nil {
		if !strings.Contains(string(said), "own work cannot be told") || !regexp.MustCompile(`reset -q (--\w+ main|HEAD)`).MatchString(story) {
			u.Fatalf("after\n%s\nthe apply said:\n%s", story, said)
		}
		u.Logf("refused after\n%s\n%s", story, said)
		u.expectFiles("after a refusal", files)
		return false
	}
	added := regexp.MustCompile(`(?m)^\+[^+].*`).FindAllString(patch, -1)
	removed := regexp.MustCompile(`(?m)^-[^-\d].*`).FindAllString(patch, -1) // The run replaces only lines that are numbers.
	if !slices.Equal(slices.Sorted(slices.Values(added)), slices.Sorted(slices.Values(written))) || len(removed) > 0 {
		u.Fatalf("after\n%s\nthe run has written %q, and its change is\n%s", story, written, patch)
	}
	u.expectFiles("after\n"+story+"and the apply", want)
	return true
}
