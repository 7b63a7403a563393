package forge_test

// What each Client must do, on both forges.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

var contract = map[string]func(*testing.T, *fixture){
	"access": func(t *testing.T, f *fixture) {
		ctx := t.Context()
		same(t, must(f.client.DefaultBranch(ctx)), "main")
		check(t, f.client.CheckMayOpen(ctx))
		refused(t, f.as(stranger).CheckMayOpen(ctx), fault.Usage, "may not push", "THE_VARIABLE")
		refused(t, errorOf(f.clientOf(owner, f.Name(), "a-wrong-token").DefaultBranch(ctx)), fault.Usage, "expired", "THE_VARIABLE")
		refused(t, errorOf(f.clientOf(owner, "missing", f.Token(owner)).DefaultBranch(ctx)), fault.NotFound, "hidden", "THE_VARIABLE")
		issue := f.AddIssue(owner, "A", "")
		f.Archive()
		refused(t, f.client.CheckMayOpen(ctx), fault.Usage, "unarchive")
		refused(t, f.client.AddComment(ctx, issue, "B"), fault.Usage, "unarchive")
	},
	"writers": func(t *testing.T, f *fixture) {
		for user, want := range map[string]bool{owner: true, colleague: true, "Colleague": true, stranger: false, "gone": false, "": false, forgetest.Workflow: false} {
			for _, asker := range []string{owner, colleague} {
				same(t, fmt.Sprint(user, must(f.as(asker).MayWrite(t.Context(), user))), fmt.Sprint(user, want))
			}
		}
		refused(t, errorOf(f.clientOf(owner, "missing", f.Token(owner)).MayWrite(t.Context(), owner)), fault.NotFound)
	},
	"rules": func(t *testing.T, f *fixture) {
		ctx := t.Context()
		f.start("locked/old", "free")
		f.Protect("main", forgetest.Protection{RequiredChecks: []string{"lint", "test"}})
		f.Protect("locked/*", forgetest.Protection{RefusesPush: true})
		same(t, must(f.client.Rules(ctx, "main")), forge.Rules{RequiredChecks: []string{"lint", "test"}})
		same(t, must(f.client.Rules(ctx, "locked/old")), forge.Rules{RefusesPush: true})
		same(t, must(f.as(owner).Rules(ctx, "locked/new")), forge.Rules{RefusesPush: true})
		same(t, must(f.client.Rules(ctx, "free")), forge.Rules{})
		same(t, must(f.client.Rules(ctx, "apx/new")), forge.Rules{})
	},
	"issue": func(t *testing.T, f *fixture) {
		ctx := t.Context()
		f.start("fix")
		number := f.AddIssue(stranger, "Wrong sum", "It is 3.")
		same(t, must(f.client.Issue(ctx, number)), forge.Issue{Number: 1, URL: f.Site() + "/owner/" + f.Name() + "/issues/1", Title: "Wrong sum", Text: "It is 3.", IsOpen: true})
		f.CloseIssue(number)
		same(t, must(f.client.Issue(ctx, number)).IsOpen, false)
		refused(t, errorOf(f.client.Issue(ctx, f.open("fix").Number)), fault.Usage, "is a pull request")
		f.DeleteIssue(number)
		refused(t, errorOf(f.client.Issue(ctx, number)), fault.NotFound, "deleted")
		refused(t, errorOf(f.client.Issue(ctx, 99)), fault.NotFound, "does not exist")
	},
	"issues": func(t *testing.T, f *fixture) {
		labelled := func(label string) []int {
			return each(must(f.client.Issues(t.Context(), label)), func(issue forge.Issue) int { return issue.Number })
		}
		var want []int
		for i := range manyPages {
			want = append(want, f.AddIssue(owner, "A", "", "For apx", fmt.Sprint("label", i)))
		}
		f.CloseIssue(f.AddIssue(owner, "Closed", "", "For apx", "unused"))
		comma := f.AddIssue(owner, "Comma", "", "small, easy")
		f.AddIssue(owner, "Two labels", "", "small", "easy")
		f.start("fix")
		f.open("fix")
		same(t, labelled("for APX"), want)
		same(t, labelled("small, easy"), []int{comma})
		same(t, labelled("unused"), nil)
		refused(t, errorOf(f.client.Issues(t.Context(), "typo")), fault.NotFound, `no label "typo"`, "For apx")
	},
	"pull": func(t *testing.T, f *fixture) {
		ctx := t.Context()
		head, issue := f.start("apx/fix"), f.AddIssue(owner, "A", "")
		pull := f.open("apx/fix")
		same(t, pull, forge.Pull{Number: 2, URL: pull.URL, State: forge.Open, Branch: "apx/fix", Head: head, Base: "main", Description: "Why.", IsDraft: true, Updated: pull.Updated})
		same(t, strings.HasSuffix(pull.URL, "/2") && !pull.Updated.IsZero(), true)
		refused(t, errorOf(f.client.CreatePull(ctx, forge.NewPull{Branch: "apx/fix", Base: "main", Title: "Again"})), fault.Usage, "already exists")
		check(t, f.client.SetDescription(ctx, 2, "Closes #1"))
		same(t, f.Pulls(), []forgetest.Pull{{Number: 2, Title: "Fix", Description: "Closes #1", Branch: "apx/fix", Base: "main", Head: head, IsDraft: true, State: "open"}})
		head = f.push("more.txt", "more\n", "apx/fix")
		f.await(func() bool { return must(f.client.Pull(ctx, 2)).Head == head })
		f.Merge(2)
		same(t, must(f.client.Pull(ctx, 2)).State, forge.Merged)
		same(t, must(f.client.RecentPulls(ctx))[0].State, forge.Merged)
		f.await(func() bool { return !f.IssueIsOpen(issue) })
		refused(t, errorOf(f.client.Pull(ctx, 99)), fault.NotFound)
	},
	"pulls": func(t *testing.T, f *fixture) {
		ctx := t.Context()
		branches := strings.Split("abcdefghijklmnop"[:manyPages], "")
		f.start(branches...)
		closed := f.open("a").Number
		f.ClosePull(closed)
		open := each(branches, func(branch string) int { return f.open(branch).Number })
		fork := f.AddForkPull("a")
		same(t, slices.Sorted(slices.Values(numbers(f.client.OpenPulls(ctx)))), open)
		same(t, numbers(f.client.PullsFrom(ctx, "a")), []int{open[0], closed})
		same(t, must(f.client.PullsFrom(ctx, "a"))[1].State, forge.Closed)
		same(t, numbers(f.client.PullsFrom(ctx, "none")), nil)
		same(t, slices.Contains(numbers(f.client.RecentPulls(ctx)), fork), false)
		f.await(func() bool { // Times are in whole seconds, so one comment may not be enough.
			f.Comment(owner, closed, "Again.")
			return numbers(f.client.RecentPulls(ctx))[0] == closed
		})
	},
	"checks": func(t *testing.T, f *fixture) {
		commit := f.push("a", "a", "main")
		same(t, f.states(commit), "")
		for name := range strings.SplitSeq("gfedcba", "") {
			f.SetStatus(commit, name, "pending", "")
		}
		f.SetStatus(commit, "a", "failure", "Two tests fail.")
		f.SetStatus(commit, "b", "failure", "")
		f.SetStatus(commit, "b", "success", "")
		f.SetStatus(commit, "g", "error", "")
		same(t, f.states(commit), "a=failed b=passed c=pending d=pending e=pending f=pending g=failed")
		failed := must(f.client.Checks(t.Context(), commit))[0]
		same(t, failed.Summary, "Two tests fail.")
		same(t, must(f.client.Log(t.Context(), failed)), "")
	},
	"comments": func(t *testing.T, f *fixture) {
		f.start("fix")
		pull := f.open("fix").Number
		onLine := func(text string) forgetest.LineComment {
			return forgetest.LineComment{Path: "cart.txt", Line: 2, Text: text}
		}
		check(t, f.client.AddComment(t.Context(), pull, "Ours."))
		same(t, f.CommentsOf(pull), []forgetest.Comment{{Author: colleague, Text: "Ours."}})
		want := []string{"colleague: Ours."}
		for i := range manyPages {
			f.Comment(stranger, pull, fmt.Sprint("Comment ", i))
			want = append(want, fmt.Sprint("stranger: Comment ", i))
		}
		f.Review(colleague, pull, forgetest.Unsubmitted, "Our draft.", onLine("Our draft's line."))
		f.Review(owner, pull, forgetest.ChangesRequested, "Dismissed.", onLine("Dismissed line."))
		f.DismissReviews(pull)
		for i := range manyPages {
			f.Review(owner, pull, forgetest.Commented, "", onLine(fmt.Sprint("Line ", i)))
			want = append(want, fmt.Sprint("owner: Line ", i))
		}
		f.Review(stranger, pull, forgetest.ChangesRequested, "Change it.")
		f.Review(stranger, pull, forgetest.Unsubmitted, "Their draft.", onLine("Their draft's line."))
		f.Review(owner, pull, forgetest.Approved, "Good.", onLine("A nit."))
		comments := must(f.client.Comments(t.Context(), pull))
		got := each(comments, func(c forge.Comment) string { return c.Author + ": " + c.Text })
		got = slices.DeleteFunc(got, func(text string) bool { return text == "stranger: Change it." })
		same(t, got, append(want, "owner: A nit."))
		same(t, len(comments), len(got)+1)
		same(t, len(slices.Compact(slices.Sorted(slices.Values(each(comments, func(c forge.Comment) string { return c.ID }))))), len(comments))
		last := comments[len(comments)-1]
		same(t, fmt.Sprint(last.Path, last.Line, strings.HasSuffix(strings.TrimSpace(last.Hunk), "+two")), "cart.txt2 true")
	},
}

func TestEachClientKeepsTheContract(t *testing.T) {
	for name, test := range contract {
		t.Run(name+"/github", func(t *testing.T) {
			t.Parallel()
			f, _ := onGitHub(t)
			test(t, f)
		})
		t.Run(name+"/gitea", func(t *testing.T) {
			t.Parallel()
			f, _ := onGitea(t)
			test(t, f)
		})
	}
}
