package ground

import "strings"

// What each move of HEAD does to the ground.

// follow returns the grounds of the files after the last move.
func (f *finder) follow(moves []move) candidates {
	now := f.of(f.Start)
	for len(moves) > 0 && f.err == nil {
		m, taken := moves[0], 1
		switch m.kind() {
		case committed:
			now = f.afterCommit(now, m)
		case switched:
			now = f.afterSwitch(now, m)
		case rebaseBegun:
			now, taken = f.afterRebase(now, moves)
		default:
			if to := f.of(m.to); m.from != m.to || !now.equal(to) {
				now = now.with(to.list...)
				now.isToss = true
			}
		}
		if moves = moves[taken:]; len(now.list) > mostCandidates {
			f.err = Unclear("it has reset, merged or rebased too often")
		}
	}
	return now
}

func (f *finder) afterCommit(now candidates, m move) candidates {
	parents := f.parents[m.to]
	switch {
	case m.command == "commit (initial)":
		now = f.rootless(m.to)
	case m.command == "commit (amend)":
	case strings.HasSuffix(m.command, "cherry-pick"):
		now = f.afterPick(now, m.detail)
	case len(parents) > 1:
		for _, parent := range parents[1:] {
			now = f.merged(now, parent)
		}
	}
	f.made[m.to], f.grounds[m.to] = true, now
	return now
}

// afterPick sees whether the run has picked one of the commits that apx made for it, with the user's uncommitted work or the setup's.
func (f *finder) afterPick(now candidates, subject string) candidates {
	for line := range strings.Lines(f.git(nil, "log", "-2", "--no-show-signature", "--format=%H %P %ae %s", f.Start)) {
		if words := strings.SplitN(strings.TrimSpace(line), " ", 4); len(words) == 4 && words[2] == "apx@localhost" && words[3] == subject {
			return f.shifted(now, f.of(words[1]).list[0], f.of(words[0]).list[0])
		}
	}
	return now
}

// afterSwitch allows for files that were not as in their commit, since git takes that difference along.
func (f *finder) afterSwitch(now candidates, m move) candidates {
	from, to := f.of(m.from), f.of(m.to)
	if now.equal(from) {
		return to
	}
	to = to.with(f.shifted(now, from.list[0], to.list[0]).list...)
	to.isToss = true
	return to
}

// afterRebase takes the moves of one rebase, and returns how many those are. With no branch, git logs no end.
func (f *finder) afterRebase(now candidates, moves []move) (after candidates, taken int) {
	var picks []string
	for taken = 1; taken < len(moves); taken++ {
		m := moves[taken]
		if m.kind() == rebaseAborted {
			return now, taken + 1
		}
		if m.kind() == rebaseFinished {
			// The command may have named another branch than the one that was checked out.
			for _, own := range readReflog(f.Repo.GitDir, strings.TrimPrefix(m.detail, "returning to ")) {
				if own.to == m.to && own.kind() == rebaseFinished && own.from != moves[0].from {
					now = f.of(own.from)
				}
			}
			taken++
			break
		}
		if m.command == "checkout" || m.kind() == rebaseBegun || m.kind() == reset && m.from != m.to {
			break
		}
		if m.kind() == committed {
			picks = append(picks, m.to)
		}
	}
	onto := f.of(moves[0].to)
	after = f.joined(now, onto).with(onto.list...)
	for _, pick := range picks {
		f.made[pick], f.grounds[pick] = true, after
	}
	return after, taken
}
