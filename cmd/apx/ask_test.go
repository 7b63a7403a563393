package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const asksTwice = `echo "@ask a full make deploy"; read first; echo "@ask b full make clean"; read second; echo "APC_RESULT: $first, $second"`

type askedQuestion struct{ ID, Text, Answer, By string }

func (u *user) questions() []askedQuestion {
	u.Helper()
	var r struct{ Questions []askedQuestion }
	if len(u.sessions()) > 0 {
		u.check(json.Unmarshal([]byte(u.apx("session", "get", "last", "--json")), &r))
	}
	return r.Questions
}

// awaitQuestion waits for the nth, from 1.
func (u *user) awaitQuestion(n int) (question askedQuestion) {
	u.Helper()
	u.await("a question", func() bool {
		all := u.questions()
		if len(all) >= n {
			question = all[n-1]
		}
		return len(all) >= n
	})
	return question
}

func TestAQuestionIsAnsweredAtTheTerminalOrFromAnother(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	term := u.onTerminal("run", "--runtime", "script", "--ask", "until test -e go; do sleep 0.02; done; "+asksTwice)
	typeIn := func(text string) {
		_, err := io.WriteString(term, text)
		u.check(err)
	}
	typeIn("y\n")
	u.await("the echo", func() bool { return term.shows(`y\r\n`) })
	u.write("go", "")

	u.await("the prompt", func() bool { return term.shows(`(?s)\| make deploy.*Allow it\? \[y/n\] $`) })
	typeIn("\n")
	u.await("a second prompt", func() bool { return term.shows(`Type y or n`) })
	typeIn("No\n")
	u.await("the next question", func() bool { return term.shows(`(?s)\| make clean.*Allow it\? \[y/n\] $`) })
	u.apx("session", "answer", "last", "allow")

	u.check(term.wait())
	asked := u.questions()
	if !term.shows(`no longer waits for your answer`) || !term.shows(`deny a, allow b`) || !strings.HasSuffix(asked[0].By, "(terminal)") {
		t.Errorf("%+v\n%s", asked, term.seen.String())
	}
}

func TestAJobAsksAgainEachTimeItComesToTheForeground(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	apx := u.command("run", "--runtime", "script", "--ask", `echo "@ask a full make deploy"; read answer; echo $answer`)
	const jobs = `"$@" & until test -e go; do sleep 0.02; done; fg; echo suspended; fg`
	shell := exec.Command("sh", append([]string{"-mc", jobs, "sh"}, apx.Args...)...)
	shell.Dir = apx.Dir
	shell.Env = apx.Env
	term := u.startOnTerminal(shell)
	typeIn := func(text string) {
		_, err := io.WriteString(term, text)
		u.check(err)
	}
	u.await("the question", func() bool { return term.shows(`from any terminal`) })

	u.write("go", "")
	u.await("the prompt", func() bool { return term.shows(`\[y/n\] $`) })
	const ctrlZ = "\x1a"
	typeIn(ctrlZ)
	u.await("the question again", func() bool { return term.shows(`(?s)suspended.*\| make deploy.*\[y/n\] $`) })
	typeIn("y\n")

	u.check(term.wait())
	if !term.shows(`allow a`) {
		t.Errorf("the terminal got %q", term.seen.String())
	}
}

func TestAQuestionIsAnsweredOverHTTP(t *testing.T) {
	const postAnswer = "POST /api/runtime-sessions/{id}/answer"
	c := newClient(t)
	long := strings.Repeat("word ", 1000) + "end"
	id := c.idIn(c.call(202, postRun, object{"runtime": "script", "prompt": `echo "@ask a full ` + long + `"; read answer; echo $answer`, "ask": true, "background": true}, "1"))
	question := c.awaitQuestion(1)

	c.want(c.call(200, getSession, nil, id), `"waiting_for":"answer"`, `"done":false`, `"text":"`+long, "answer its own questions")
	c.call(400, postAnswer, object{"answer": "always"}, id)
	c.call(404, postAnswer, object{"answer": "allow", "question": "other"}, id)
	c.want(c.call(200, postAnswer, object{"answer": "allow", "question": question.ID}, id), `"by":"the token (HTTP)"`)
	c.want(c.call(409, postAnswer, object{"answer": "deny", "question": question.ID}, id), "was allowed by the token")
	c.want(c.apx("session", "wait", id), "allow a")
}

func TestAQuestionInAChatOutlastsTheDaemon(t *testing.T) {
	s := newStation(t)
	s.startDaemon()
	s.bot.Write(owner, "/run script ask=yes "+asksTwice)
	first := s.message("| make deploy")
	s.await("the note that it was sent", func() bool { return s.has(".apx/runs/*/questions/*.told") })

	s.apx("daemon", "stop")
	s.bot.Press(stranger, first.Buttons[1])
	s.bot.Press(owner, first.Buttons[0])
	s.bot.Press(owner, first.Buttons[1])
	s.startDaemon()
	s.bot.Press(owner, s.message("| make clean").Buttons[1])

	s.message("allow a, deny b")
	if asked := s.questions(); len(s.bot.Sent("| make deploy")) != 1 || asked[0].By != fmt.Sprintf("user %d (Telegram)", owner) {
		t.Errorf("%+v, after %+v", asked, s.bot.Sent(""))
	}
}

func TestTheSuperAgentCanHaveARunAskWithinItsCeiling(t *testing.T) {
	s := newStation(t)
	s.configure(object{"super_agent": object{"model": "scripted:m", "permission": "edit"}})
	s.startDaemon()
	const script = `echo "@ask a full make"; read first; echo "@ask b edit notes.txt"; read second; echo "APC_RESULT: $first, $second"`
	s.bot.Write(owner, toolCall("call_runtime", object{"runtime": "script", "prompt": script, "permission": "read-only", "ask": true, "background": false}))

	s.bot.Press(owner, s.message("| notes.txt").Buttons[0])

	s.want(s.apx("session", "wait", "last"), "deny a, allow b")
	if len(s.bot.Sent("| make")) > 0 {
		t.Error("the chat was asked for more than super_agent.permission")
	}
}

// The CLI writes down all that it is sent, so a write that is repeated or lost shows there.
func TestKillingThePluginInAnExchangeRepeatsAndLosesNothing(t *testing.T) {
	t.Parallel()
	const exchanges = 8
	script := fmt.Sprintf(`echo $PPID >supervisor; for n in $(seq %d); do
		echo "@say said $n"; printf '@ask %%s fu' $n; echo noise >&2; sleep 0.01; echo "ll command $n"
		read one; read two; printf '%%s\n' "$one" "$two" >>received
	done; until test -e finish; do sleep 0.01; done; echo @done; cat >>received`, exchanges)
	random := rand.New(rand.NewPCG(*seed, 9))
	kills := 0
	for round := range max(1, *crashRounds/3) {
		u := newUser(t)
		u.apx("run", "--runtime", "script", "--ask", "--background", script)
		var want []string
		for n := 1; n <= exchanges; n++ {
			question := u.awaitQuestion(n)
			answer := []string{"allow", "deny"}[random.IntN(2)]
			want = append(want, fmt.Sprint("said ", n), fmt.Sprint(answer, " ", n))
			kills += u.killPluginAround(random, func() { u.apx("session", "answer", "last", answer, "--question", question.ID) })
		}
		u.write("finish", "") // so that no kill falls on the reading of the result, which has its own test
		u.apx("session", "wait", "last")

		received := strings.Split(strings.TrimSpace(u.read("received")), "\n")
		if !slices.Equal(received, want) || len(u.questions()) != exchanges || strings.Count(u.runFile("events.jsonl"), `"type":"question"`) != exchanges {
			t.Fatalf("round %d: the CLI was sent %q, want %q; its questions: %+v", round, received, want, u.questions())
		}
		if !strings.Contains(u.runFile("supervisor.log"), "the plugin failed") {
			t.Fatalf("round %d: no kill was noticed", round)
		}
	}
	t.Log(kills, "kills")
}

// killPluginAround strikes up to twice, at random moments before an action, during it, or in what follows from it.
func (u *user) killPluginAround(random *rand.Rand, action func()) (kills int) {
	const span = 40 * time.Millisecond // about a command, an answer and a restart
	pauses := []time.Duration{time.Duration(random.Int64N(int64(span))), time.Duration(random.Int64N(int64(span)))}
	supervisor := readPID(u.path("supervisor"))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, pause := range pauses {
			time.Sleep(pause) // the random moment
			for _, pid := range childrenOf(supervisor, "apx-runtime-script") {
				if syscall.Kill(pid, syscall.SIGKILL) == nil {
					kills++
				}
			}
		}
	}()
	action()
	<-done
	return kills
}
