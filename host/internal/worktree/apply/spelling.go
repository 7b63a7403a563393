package apply

// What a disk that ignores case means for a change.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/git"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

// TwinError is a change that adds a file beside one whose name differs only in case, where the user's disk could not hold both.
type TwinError struct{ Added, Other string }

func (e *TwinError) Error() string {
	return fmt.Sprintf("it adds %s beside %s, which are one file on this disk; have it choose another name", e.Added, e.Other)
}

// spellingsIn returns a tree's paths by their lower case.
func (t *target) spellingsIn(ctx context.Context, tree string) (map[string]string, error) {
	names, err := t.plain.List(ctx, "ls-tree", "-r", "--name-only", "-z", tree)
	spellings := map[string]string{}
	for _, name := range names {
		spellings[strings.ToLower(name)] = name
	}
	return spellings, err
}

// withoutTwins leaves out the paths that are, on the user's disk, a file which the target has under another spelling.
func (t *target) withoutTwins(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 || !t.user.IgnoresCase() {
		return names, nil
	}
	spellings, err := t.spellingsIn(ctx, t.tree)
	return slices.DeleteFunc(names, func(name string) bool { return spellings[strings.ToLower(name)] != "" }), err
}

// refuseTwins looks at the top layer of a stack.
func (s *Stack) refuseTwins(ctx context.Context) error {
	made := s.layers[len(s.layers)-1].made
	isAdded := func(d git.Difference) bool { return d.Old == (git.Entry{}) }
	if !slices.ContainsFunc(made, isAdded) || !s.checkout.IgnoresCase() {
		return nil
	}
	if s.spellings == nil {
		var err error
		if s.spellings, err = s.target.spellingsIn(ctx, s.base); err != nil {
			return err
		}
	}
	// Each layer's deletions come first, so that a rename is no twin.
	later := map[string]string{}
	for i, l := range s.layers {
		for _, d := range l.made {
			if d.New == (git.Entry{}) {
				later[strings.ToLower(d.Path)] = ""
			}
		}
		for _, d := range slices.DeleteFunc(slices.Clone(l.made), func(d git.Difference) bool { return !isAdded(d) }) {
			other, isLater := later[strings.ToLower(d.Path)]
			if !isLater {
				other = s.spellings[strings.ToLower(d.Path)]
			}
			if other != "" && i == len(s.layers)-1 {
				return &TwinError{Added: d.Path, Other: other}
			}
			later[strings.ToLower(d.Path)] = d.Path
		}
	}
	return nil
}

// respell finishes the renames of case alone in the user's folder. It returns what the user must do for git to see them, as apx leaves their index alone.
func respell(user git.Repo, differences []git.Difference) (notes []string) {
	if !user.IgnoresCase() {
		return nil
	}
	if err := user.Respell(differences); err != nil {
		notes = append(notes, fmt.Sprintf("a folder has kept the old case of its name: %v", err))
	}
	for _, change := range git.Respellings(differences) {
		notes = append(notes, fmt.Sprintf("%s is now %s, which git overlooks on this disk until you run `git rm -rq --cached %s && git add %s`",
			change.From, change.To, plain.Quote(change.From), plain.Quote(change.To)))
	}
	return notes
}
