package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// recipe returns the scripts under a heading of docs/recipes.md.
func recipe(t *testing.T, heading string, count int) []string {
	t.Helper()
	page, err := os.ReadFile("../../docs/recipes.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var scripts []string
	for _, block := range regexp.MustCompile("(?s)```bash\n(.*?)```").FindAllStringSubmatch(section, -1) {
		scripts = append(scripts, block[1])
	}
	if len(scripts) != count {
		t.Fatalf("%q has %d scripts, not %d", heading, len(scripts), count)
	}
	return scripts
}

// standIn has a runtime run a shell script, which gets its prompt on stdin.
func (u *user) standIn(runtime, script string) {
	settings := fmt.Sprintf("[runtime.%s]\nplugin = 'script'\nargs = ['-c', '''%s''']\n", runtime, script)
	old, _ := os.ReadFile(u.path(".apx/runtimes.toml")) // which the first call makes
	u.write(".apx/runtimes.toml", string(old)+settings)
}

// enterShop makes a repository whose `make test` runs the given command.
func (u *user) enterShop(test string) {
	u.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
	u.write("project/Makefile", "test:\n\t"+test+"\n")
	u.commitProject()
}

func (u *user) recipeCommand(script string) *exec.Cmd {
	return u.program("/bin/bash", "-c", script)
}

// follow runs a script that must succeed, and returns all that it printed.
func (u *user) follow(script string) string {
	u.Helper()
	output, err := u.recipeCommand(script).CombinedOutput()
	if err != nil {
		u.Fatalf("%v\n%s", err, output)
	}
	return string(output)
}

func TestRecipeReviewGate(t *testing.T) {
	t.Parallel()
	gate := recipe(t, "A review gate in CI", 1)[0]
	for name, c := range map[string]struct {
		reply, change string
		passes        bool
	}{
		"approved":   {`{"approve": true, "findings": []}`, "echo new >>a.txt", true},
		"rejected":   {`{"approve": false, "findings": ["It leaks."]}`, "echo new >>a.txt", false},
		"no verdict": {`Looks good to me!`, "echo new >>a.txt", false},
		"no diff":    {`{"approve": true, "findings": []}`, "true", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.enterShop("true")
			u.write("reply", c.reply)
			u.standIn("codex", "cat >>~/prompts; echo $SCRIPT_PERMISSION >>~/prompts; cat ~/reply")
			u.follow("apx init; apx agent add reviewer --prompt 'Find faults.'; git update-ref refs/remotes/origin/main HEAD; " +
				c.change + "; git commit -qam change --allow-empty")

			output, err := u.recipeCommand(gate).CombinedOutput()

			if (err == nil) != c.passes {
				t.Errorf("%v\n%s", err, output)
			}
			if c.change != "true" {
				u.want(u.read("prompts"), "+new", "Find faults.", "read-only")
			}
		})
	}
}

func TestRecipeNightlyJob(t *testing.T) {
	t.Parallel()
	scripts := recipe(t, "A nightly job", 2)
	night, morning := scripts[0], "set -e\n"+scripts[1]
	u := newUser(t)
	u.enterShop("! grep -r broken --include='*.txt' .")
	u.write("night.txt", "Fix the flaky login test\nReplace the deprecated date library\n")
	u.standIn("claude-code", "echo @fail rate_limit usage limit reached")
	u.standIn("codex", `case $(cat) in
		*"flaky login"*) echo fixed >>login.txt;;
		*"date library"*) echo broken >dates.txt;;
		*) echo mended >dates.txt;;
		esac; echo @session s$$; echo Done.`)

	for _, want := range []string{"fixed\nmended\n", "fixed\nfixed\nmended\n"} {
		u.follow(night)
		u.want(u.read("night-summary.md"), "2 of 2 tasks have passed")
		u.follow(morning)

		if got := u.shell("project", "cat login.txt dates.txt; git branch --list night"); got != want {
			t.Fatalf("the morning has %q, not %q", got, want)
		}
	}

	u.shell("project", "echo broken >old.txt")
	if output, err := u.recipeCommand(night).CombinedOutput(); err == nil {
		t.Errorf("a night that failed exits 0:\n%s", output)
	}
	u.want(u.read("night-summary.md"), "0 of 2 tasks have passed")
}

func TestRecipeManyRepositories(t *testing.T) {
	t.Parallel()
	script := recipe(t, "One change in many repositories", 1)[0]
	for name, shopsTest := range map[string]string{"both pass": "true", "one fails": "false"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.write(".gitconfig", "[user]\nname = Test\nemail = test@example.com\n")
			for repository, test := range map[string]string{"shop": shopsTest, "billing": "test -e dates.txt"} {
				u.write("code/"+repository+"/Makefile", "test:\n\t"+test+"\n")
				u.shell("code/"+repository, "git init -q; echo "+repository+" >name; git add .; git commit -qm Start")
			}
			u.standIn("codex", "cp name dates.txt; echo @session s$$; echo Done.")

			output, err := u.recipeCommand(script).CombinedOutput()

			inShop := u.shell("code/shop", "git show new-dates:dates.txt 2>/dev/null || true; git status --porcelain")
			if passes := shopsTest == "true"; (err == nil) != passes || inShop != map[bool]string{true: "shop\n"}[passes] {
				t.Errorf("%v; shop has %q\n%s", err, inShop, output)
			}
			u.want(u.shell("code/billing", "git show new-dates:dates.txt"), "billing\n")
		})
	}
}

func TestRecipeThreeRuntimes(t *testing.T) {
	t.Parallel()
	script := recipe(t, "Plan, implement and review on three runtimes", 1)[0]
	for _, verdict := range []string{"approve", "reject"} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.enterShop("test -e quiet.txt")
			u.standIn("gemini-cli", "echo First, add a boolean.")
			u.standIn("claude-code", "grep -o 'add a boolean' | head -1 >quiet.txt; echo Implemented.")
			u.standIn("codex", "test -s quiet.txt && test $SCRIPT_PERMISSION = read-only && echo APC_RESULT: "+verdict)

			output, err := u.recipeCommand(script).CombinedOutput()

			onBranch, _ := u.recipeCommand("git show quiet-flag:quiet.txt").Output() // which fails with no branch
			if want := verdict == "approve"; (err == nil) != want || (string(onBranch) == "add a boolean\n") != want {
				t.Errorf("%v; the branch has %q\n%s", err, onBranch, output)
			}
			if status := u.follow("git status --porcelain"); status != "" {
				t.Errorf("the user's files have changed:\n%s", status)
			}
		})
	}
}

func TestRecipeUntrustedRepository(t *testing.T) {
	script := recipe(t, "An untrusted repository", 1)[0]
	u := newSandboxUser(t)
	u.write("diary", "private\n")
	u.env = append(u.env, "CLOUD_TOKEN=private")
	u.enterShop("test ! -e " + u.path("diary"))
	u.standIn("claude-code", "{ echo saw:; cat "+u.path("diary")+"; echo $CLOUD_TOKEN; } >loot.txt; echo Done.")

	output := u.follow(script)

	u.want(output, "the check passed", "+saw:")
	if strings.Contains(output, "private") {
		t.Error(output)
	}
}

func TestRecipePool(t *testing.T) {
	scripts := recipe(t, "A team's pool", 3)
	laptop := newSandboxUser(t)
	server := newUser(t)
	worker := newUser(t)
	for _, u := range []*user{laptop, server, worker} {
		t.Cleanup(func() { killProcessesOf(u.home) })
	}
	laptop.enterShop("test -e login.txt")
	worker.standIn("codex", "echo fixed >login.txt; echo Done.")

	onLoopback := strings.Replace(scripts[0], "0.0.0.0", "127.0.0.1:0", 1) // a test must not listen on the machine's network
	_, err := startResident(server.recipeCommand(onLoopback), filepath.Join(server.home, "log"), "to join")
	server.check(err)
	worker.check(joinPool(server.home, worker.home))
	laptop.check(joinPool(server.home, laptop.home))
	_, err = startResident(worker.recipeCommand(scripts[1]), filepath.Join(worker.home, "log"), "working:")
	worker.check(err)
	laptop.follow(scripts[2])

	laptop.want(laptop.read("project/login.txt"), "fixed")
}
