package main

import (
	"regexp"
	"testing"

	"github.com/apx-runtimes/apx/internal/testing/caseless"
)

// TestOnADiskThatIgnoresCase has the home and ~/Shop on one, but for the cases that name another place for the apx home.
func TestOnADiskThatIgnoresCase(t *testing.T) {
	t.Parallel()
	const start = `git config --global user.name Ada; git config --global user.email ada@example.com
		mkdir bin; echo 'mv $1 between && mv between $2' >bin/respell; chmod +x bin/respell; PATH=$PATH:~/bin
		git init -q -b main Shop; cd Shop; mkdir Src tests; echo '*.log' >>.git/info/exclude; echo read >README; echo one >Src/one; echo 'test -e Src/one' >tests/run.sh; git add .; git commit -qm Start
		run() { apx run -r script --no-stdin "$@" 2>>../log; }; files() { git ls-tree -r --name-only $1 | tr '\n' ' '; }
		`
	for name, c := range map[string]struct{ script, want string }{
		"a file is renamed": {
			`run -w 'respell README Readme'; apx session apply last --branch new >../log 2>&1; files new; apx session apply last; echo mine >>Readme; apx session apply last; ls; cat Readme`,
			`^Readme Src/one tests/run.sh (?s:.*)git rm -rq --cached README(?s:.*)\nReadme\nSrc\ntests\nread\nmine\n$`,
		},
		"a folder is renamed": {
			`run -w --check 'ls | grep -x src' 'respell Src src; echo two >src/two'; apx session apply last --branch new >../log 2>&1; files new; apx session apply last >../log 2>&1; ls . src`,
			`^README src/one src/two tests/run.sh \.:\nREADME\nsrc\ntests\n\nsrc:\none\ntwo\n$`,
		},
		"a rename lands, and its check sees it": {
			`printf '%s\n' 'respell README Readme; respell Src src' 'ls >listed' >../night.txt; apx batch run ../night.txt -r script >../log 2>&1
			apx batch land night --branch night --check 'ls | grep -x Readme && ls | grep -x src' >../log 2>&1; files night; git show night:listed`,
			`^Readme listed src/one tests/run.sh README\nSrc\n`,
		},
		"a rename voids a verdict": {
			`run -w --check true 'echo more >>README'; (cd "$(apx session path last)"; respell README Readme); apx session get last --json`,
			`"outcome": "unchecked"`,
		},
		"a check's rename is undone": {
			`run -w --check 'touch Src/made.log; respell Src src' 'echo more >>README'; ls "$(apx session path last)"; apx session diff last --stat`,
			`^README\nSrc\ntests\nLINES +FILE\n[^\n]*README\n$`,
		},
		"the user's own spelling is no change": {
			`respell Src src; run -w 'echo more >>Src/one'; apx session apply last >../log 2>&1; apx session apply last --branch new >../log 2>&1; files new; git status --short`,
			`^README Src/one tests/run.sh  M Src/one\n$`,
		},
		"a repository with two spellings of a folder": {
			`git update-index --add --cacheinfo 100644,$(echo two | git hash-object -w --stdin),src/two; git commit -qm Two; git checkout -q .
			run -w 'echo more >>README'; apx session apply last --branch new >../log 2>&1; files new`,
			`^README Src/one src/two tests/run.sh $`,
		},
		"two tasks make one file": {
			`printf '%s\n' 'echo 1 >Notes' 'echo 2 >notes' >../night.txt; apx batch run ../night.txt -r script --check true --land night 2>&1 || :; files night`,
			`(?s)left out.*\nNotes README Src/one tests/run.sh $`,
		},
		"a protected file under another spelling": {
			`run -w --check 'sh tests/run.sh' 'rm Src/one; respell tests Tests; echo true >Tests/run.sh' || :; apx session get last --json; cd "$(apx session path last)"; ls; cat Tests/run.sh`,
			`(?s)"outcome": "needs_review".*\nTests\ntrue\n$`,
		},
		"the user names a protected file otherwise": {
			`echo 'test -e README' >verify.sh; git add .; git commit -qm Check; run -w --check 'sh ./Verify.sh' 'rm README; echo true >verify.sh' || :
			run -w --check 'grep two Src/one' --protect 'SRC/**' 'echo two >Src/one' || :; apx session list | grep -c needs_review`,
			`^2\n$`,
		},
		"the branch that is checked out": {
			`git pack-refs --all; run -w 'echo more >>README'; apx session apply last --branch Main 2>&1 || :; git rev-list --count main`,
			`(?s)name another.*\n1\n$`,
		},
		"the folder is typed otherwise": {
			`printf '[project."~/shop"]\ncheck = "echo checked"\n' >../settings; mkdir -p ../.apx; mv ../settings ../.apx/runtimes.toml
			run -w 'echo more >>README'; cd ../SHOP; run -w 'echo more >>README'; apx session list --outcome passed | grep -c passed; ls ../.apx/repositories | grep -c json`,
			`^2\n1\n$`,
		},
		"the apx home is on a disk that heeds case": {
			`export APX_HOME=$OTHER; run -w 'respell README Readme'; apx session apply last --branch new >../log 2>&1; files new`,
			`^Readme Src/one tests/run.sh $`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.env = append(environment(caseless.Folder(t)), "OTHER="+u.path("apx"))
			if got := u.shell("", "cd; exec 2>&1; trap 'test $? = 0 || cat ~/log' EXIT; "+start+c.script); !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("got\n%s\nwant %s", got, c.want)
			}
		})
	}
}
