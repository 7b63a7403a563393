package follow

import (
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/forge"
	"github.com/apx-runtimes/apx/host/internal/forge/publish"
	"github.com/apx-runtimes/apx/host/internal/forge/pulls"
)

func TestJudge(t *testing.T) {
	comment := []forge.Comment{{ID: "1"}}
	for name, c := range map[string]struct {
		checks string
		sight  sight
		past   past
		want   pulls.Standing
	}{
		"no checks":                    {want: pulls.Waiting},
		"only skipped":                 {checks: "a=skipped", want: pulls.Waiting},
		"passed beside a skipped one":  {checks: "a=passed b=skipped", want: pulls.Green},
		"failed beside a pending one":  {checks: "a=failed b=pending", want: pulls.Waiting},
		"failed beside its namesake":   {checks: "a=passed a=failed", want: pulls.Working},
		"cancelled":                    {checks: "a=passed b=stopped", want: pulls.NeedsPerson},
		"required one missing":         {checks: "a=passed", sight: sight{required: []string{"ci/*"}}, want: pulls.Waiting},
		"required one by a glob":       {checks: "ci/test/unit=passed", sight: sight{required: []string{"ci/*"}}, want: pulls.Green},
		"name that is no glob":         {checks: "test[1]=passed", sight: sight{usual: []string{"test[1]"}}, want: pulls.Green},
		"comment with no checks":       {sight: sight{comments: comment, required: []string{"a"}}, want: pulls.Working},
		"comment on a green one":       {checks: "a=passed", sight: sight{comments: comment}, want: pulls.Working},
		"comment of a doubtful author": {checks: "a=passed", sight: sight{doubt: "why"}, want: pulls.NeedsPerson},
		"failure handled":              {checks: "a=failed", past: past{handled: []string{"check head a"}}, want: pulls.NeedsPerson},
		"failure of an earlier commit": {checks: "a=failed", past: past{handled: []string{"check older a"}}, want: pulls.Working},
		"no round left":                {checks: "a=failed", past: past{rounds: 3}, want: pulls.OutOfRounds},
		"green after the last round":   {checks: "a=passed", past: past{rounds: 3}, want: pulls.Green},
		"mended by another":            {checks: "a=passed", past: past{unfinished: "why"}, want: pulls.Green},
		"comment's round has failed":   {checks: "a=passed", past: past{unfinished: "why", owesAnswer: true}, want: pulls.NeedsPerson},
		"misfit handled":               {past: past{unfinished: "why", misfit: &publish.Misfit{}, handled: []string{"misfit head"}}, want: pulls.NeedsPerson},
	} {
		c.sight.pull, c.past.allowed = forge.Pull{State: forge.Open, Head: "head"}, 3
		for word := range strings.FieldsSeq(c.checks) {
			check, state, _ := strings.Cut(word, "=")
			c.sight.checks = append(c.sight.checks, forge.Check{Name: check, State: forge.CheckState(state)})
		}
		if got := judge(c.sight, c.past); got.standing != c.want {
			t.Errorf("%s: it is %s (%s), want %s", name, got.standing, got.detail, c.want)
		}
	}
}
