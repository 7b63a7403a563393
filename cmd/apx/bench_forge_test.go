package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apx-runtimes/apx/internal/testing/forgetest"
)

// BenchmarkPullRequest times what apx does for the forge, beside a run, on a small repository and on a large one.
func BenchmarkPullRequest(b *testing.B) {
	for _, files := range []int{10, 100_000} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			m := newMaintainer(b, forgetest.GitHub(b))
			var script strings.Builder
			script.WriteString("commit refs/heads/large\ncommitter a <a@b> 0 +0000\ndata 0\nfrom refs/heads/main\n")
			for n := range files {
				fmt.Fprintf(&script, "M 100644 inline %d/%d/%d.txt\ndata 8\n%07[3]d\n", n/5000, n/100, n)
			}
			m.write("import", script.String())
			m.shell("colleague", "git fast-import --quiet <../import; git push -q origin large:main; git -C ../project pull -q ../colleague large")
			report := func(name string, status int, args ...string) {
				began := time.Now()
				m.exits(status, args...)
				b.ReportMetric(float64(time.Since(began).Milliseconds()), name+"-ms")
			}
			issue := fmt.Sprint(m.AddIssue(forgetest.Owner, "Add", "<<touch feature>>"))
			report("prepare", 0, "run", "--issue", issue, "--pr", "--dry-run")
			report("run", 0, "run", "--issue", issue, "--check", "true")
			report("open", 0, "pr", "open", "last")
			m.SetStatus(m.Pulls()[0].Head, "ci", "failure", "<<touch more>>")
			report("round", 1, "pr", "follow", "last", "--once")
			report("look", 1, "pr", "follow", "last", "--once")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkIssues times one pull request for a batch of 1,000 issues that has landed.
func BenchmarkIssues(b *testing.B) {
	const issues = 1000
	m := newMaintainer(b, forgetest.GitHub(b))
	for n := range issues {
		m.AddIssue(forgetest.Owner, "Add", fmt.Sprintf("<<touch feature%d>>", n), "apx")
	}
	night := []string{"batch", "run", "--issues", "apx", "--no-sandbox", "--land", "night", "-j", "2"}
	began := time.Now()
	m.apx(append(night, "--dry-run")...)
	b.ReportMetric(float64(time.Since(began).Milliseconds()), "list-ms")
	m.apx(night...)
	began = time.Now()
	m.apx("pr", "open", "issues-apx")
	b.ReportMetric(float64(time.Since(began).Milliseconds()), "open-ms")
	b.ReportMetric(0, "ns/op")
}
